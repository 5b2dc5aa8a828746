#include "report/merge.h"

#include <algorithm>
#include <set>

#include "report/differences.h"
#include "report/report_file.h"
#include "support/text.h"
#include "support/usage_error.h"

namespace opsweep {
namespace {

class Merger {
 public:
  explicit Merger(const MergeOptions& options) : options_(options) {}

  void add(const std::string& path) {
    Results& results = merged_.report.results;
    const auto take = [&](Result& result) {
      owners_.add(key_of(result.id, result.backend), parts_.size());
      results.add(std::move(result));
    };
    Report part = read_report(path, take, &results);
    for (const Part& earlier : parts_) check_fit(earlier, path, part.context);
    if (!part.complete) {
      fall_short(fmt::format("{} is unfinished; run its command again with --resume", path));
    } else if (has_journal(path)) {
      fall_short(stale_warning(path));
    }
    if (!part.lost_failures.empty()) fall_short(part.lost_failures);
    if (parts_.empty()) merged_.report.context = part.context;
    absorb(part);
    parts_.push_back({path, std::move(part.context)});
  }

  Merged finish() {
    check_shards();
    check_overlap();
    merged_.report.context.shard = {};
    return std::move(merged_);
  }

 private:
  struct Part {
    std::string path;
    Context context;
  };

  void warn(const std::string& text) {
    if (std::ranges::find(merged_.warnings, text) == merged_.warnings.end()) merged_.warnings.push_back(text);
  }

  void fall_short(const std::string& problem) {
    if (!options_.partial) throw UsageError("{} (--partial merges what there is)", problem);
    merged_.report.complete = false;
    warn(problem);
  }

  void check_fit(const Part& earlier, const std::string& path, const Context& context) {
    const auto refuse = [&](const std::string& why) {
      throw UsageError("{} and {} do not belong together: {}", earlier.path, path, why);
    };
    const Shard shard = context.shard;
    if (earlier.context.shard.count != shard.count)
      refuse(fmt::format("one is a shard of {}, and one of {}", earlier.context.shard.count, shard.count));
    for (const Difference& difference : differences(earlier.context, context)) {
      const Aspect aspect = difference.aspect;
      if (aspect == Aspect::method || (aspect == Aspect::cases && shard.count > 1)) refuse(difference.text);
      if (aspect == Aspect::build && !options_.allow_build_change)
        refuse(difference.text + " (--allow-build-change accepts that)");
      const bool hardware = aspect == Aspect::device || aspect == Aspect::driver;
      if (hardware && !is_allowed(difference, options_.allow_device_change))
        refuse(fmt::format("{} (--allow-device-change {} accepts that)", difference.text, difference.subject));
      if (hardware) warn(difference.text);
    }
    if (shard.count > 1 && earlier.context.shard.index == shard.index)
      throw UsageError("{} and {} overlap: both are shard {}/{}", earlier.path, path, shard.index, shard.count);
  }

  void absorb(const Report& part) {
    Context& all = merged_.report.context;
    const Context& context = part.context;
    const auto is_new = [&](const Part& earlier) { return earlier.context.selection != context.selection; };
    const bool new_selection = std::ranges::all_of(parts_, is_new);
    if (new_selection && !parts_.empty()) all.selection += " + " + context.selection;
    // Sweeps of one selection on other backends leave out the same combinations.
    if (new_selection || context.shard.count > 1) merged_.report.left_out += part.left_out;
    all.date = std::min(all.date, context.date);
    all.build.insert(context.build.begin(), context.build.end());
    for (const BackendInfo& backend : context.backends) {
      if (all.backend(backend.name) == nullptr) all.backends.push_back(backend);
    }
    for (const auto& [key, value] : context.labels) {
      std::vector<std::string>& values = labels_[key];
      if (std::ranges::find(values, value) == values.end()) values.push_back(value);
      all.labels[key] = join(values, ", ");
    }
  }

  void check_shards() {
    constexpr std::size_t most_named = 20;
    std::set<std::uint64_t> present;
    for (const Part& part : parts_) present.insert(part.context.shard.index);
    const std::uint64_t count = parts_.front().context.shard.count;
    std::vector<std::string> missing;
    for (std::uint64_t index = 1; index <= count && missing.size() <= most_named; ++index) {
      if (!present.contains(index))
        missing.push_back(missing.size() < most_named ? fmt::format("{}/{}", index, count) : "...");
    }
    if (missing.empty()) return;
    fall_short(missing.size() == 1 ? fmt::format("shard {} is missing", missing[0])
                                   : fmt::format("shards {} are missing", join(missing, ", ")));
  }

  void check_overlap() const {
    std::string last_key;
    std::size_t last_owner = 0;
    for (auto owner = owners_.begin(); owner != owners_.end(); ++owner) {
      if (owner.key() == last_key && *owner != last_owner) {
        const std::size_t end = last_key.find('\0');
        throw UsageError("{} and {} overlap: both have {} on {}", parts_[last_owner].path, parts_[*owner].path,
                         last_key.substr(0, end), last_key.substr(end + 1));
      }
      last_key = owner.key();
      last_owner = *owner;
    }
  }

  const MergeOptions& options_;
  Merged merged_{.report = {.complete = true}};
  std::vector<Part> parts_;
  Spooled<std::size_t> owners_;  ///< The part of each result, by its id and backend.
  std::map<std::string, std::vector<std::string>> labels_;
};

}  // namespace

Merged merge_reports(const std::vector<std::string>& paths, const MergeOptions& options) {
  Merger merger(options);
  for (const std::string& path : paths) merger.add(path);
  return merger.finish();
}

}  // namespace opsweep
