#include "report/comparison.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "harness/cases/case.h"
#include "harness/timing/statistics.h"
#include "report/differences.h"
#include "report/report_file.h"
#include "report/speed_change.h"
#include "report/table.h"
#include "support/text.h"
#include "support/usage_error.h"

namespace opsweep {
namespace {

/// The little of a result that is compared, so that two large reports fit in memory.
struct Outcome {
  std::string id, backend, variant;
  Status status;
  bool loosened;
  double worst_ratio;
  std::string reason, repro;
  bool hides_crash;        ///< It is known, and would be a crash or a timeout without the list.
  std::string arithmetic;  ///< Empty for the default.
  std::vector<Timing> timings;
};

struct Side {
  std::string path;
  Report report;
  std::vector<Outcome> outcomes;
};

Side read_side(const std::string& path) {
  Side side{path};
  side.report = read_report(path, [&](Result& result) {
    const Status unlisted = result.known ? result.known->status : Status::pass;
    side.outcomes.push_back({std::move(result.id), result.backend, result.variant, result.status,
                             !result.tolerance.empty(), result.error ? result.error->worst_ratio : 0,
                             result.known ? result.known->reason : result.reason, std::move(result.repro),
                             unlisted == Status::crash || unlisted == Status::timeout,
                             is_declared(result.arithmetic) ? result.arithmetic : ""});
    if (result.timing && result.timing->median_ns > 0) side.outcomes.back().timings = {*result.timing};
  });
  return side;
}

/// Whether the case was expected to be rejected, and this release accepts it. No dataset has it any longer.
bool has_become_valid(const std::string& id) {
  try {
    return id.ends_with("/expect=rejected") && parse_case_id(id).rejection.empty();
  } catch (const UsageError&) {
    return false;
  }
}

class Comparer {
 public:
  explicit Comparer(const CompareOptions& options)
      : options_(options), old_(read_side(options.old_paths.front())), new_(read_side(options.new_paths.front())) {
    const bool all_before = old_.report.context.variant == "all";
    if (all_before != (new_.report.context.variant == "all"))
      throw UsageError("only {} was swept with --variant all, so the results do not pair",
                       (all_before ? old_ : new_).path);
    by_variant_ = all_before;
    sort_and_add_repeats(old_, options.old_paths);
    sort_and_add_repeats(new_, options.new_paths);
  }

  Comparison compare() {
    found_.old_context = old_.report.context;
    found_.new_context = new_.report.context;
    compare_contexts();
    for (const Outcome& was : old_.outcomes) {
      const Outcome* is = find(new_, was);
      if (is != nullptr) compare_outcomes(was, *is);
      if (is == nullptr && was.status != Status::unsupported && !has_become_valid(was.id))
        add(ChangeKind::lost, &was, nullptr, "not in the new report");
    }
    for (const Outcome& is : new_.outcomes) {
      if (find(old_, is) != nullptr) continue;
      ++found_.added;
      if (new_.report.context.fails(is.status)) add(ChangeKind::new_failure, nullptr, &is, is.reason);
    }
    for (const auto& [backend, pairs] : timed_) compare_speeds(backend, pairs);
    for (const ChangeKind kind : {ChangeKind::slower, ChangeKind::faster, ChangeKind::less_headroom}) {
      std::ranges::stable_sort(found_[kind], std::greater{}, [kind](const Change& change) {
        const auto [was, is] = change.values.value_or(std::pair(1.0, 1.0));
        return kind == ChangeKind::less_headroom ? is : std::abs(std::log(is / was));
      });
    }
    return std::move(found_);
  }

 private:
  using Pairs = std::vector<std::pair<const Outcome*, const Outcome*>>;

  /// A backend may choose another variant, and it is still the same case.
  [[nodiscard]] auto key() const {
    return [this](const Outcome& one) {
      return std::array<std::string_view, 3>{one.id, one.backend, by_variant_ ? one.variant : std::string_view()};
    };
  }

  Outcome* find(Side& side, const Outcome& like) const {
    const auto found = std::ranges::lower_bound(side.outcomes, key()(like), {}, key());
    return found != side.outcomes.end() && key()(*found) == key()(like) ? &*found : nullptr;
  }

  void sort_and_add_repeats(Side& side, const std::vector<std::string>& paths) const {
    std::ranges::sort(side.outcomes, {}, key());
    for (std::size_t i = 1; i < paths.size(); ++i) {
      const Side repeat = read_side(paths[i]);
      for (const Difference& difference : differences(side.report.context, repeat.report.context)) {
        if (difference.aspect == Aspect::method || difference.aspect == Aspect::build ||
            difference.aspect == Aspect::device)
          throw UsageError("{} is no repeat of {}: {}", repeat.path, side.path, difference.text);
      }
      for (const Outcome& again : repeat.outcomes) {
        Outcome* first = find(side, again);
        if (first != nullptr && !again.timings.empty()) first->timings.push_back(again.timings.front());
      }
    }
  }

  void compare_contexts() {
    for (const Difference& difference : differences(old_.report.context, new_.report.context)) {
      if (difference.aspect == Aspect::build) continue;
      if (difference.aspect == Aspect::device) untimed_.insert(difference.subject);
      if (difference.aspect == Aspect::device && !is_allowed(difference, options_.allow_device_change)) {
        found_.errors.push_back(
            fmt::format("{} (--allow-device-change {} accepts that)", difference.text, difference.subject));
      } else {
        found_.warnings.push_back(difference.text);
      }
    }
    for (const BackendInfo& backend : new_.report.context.backends) {
      if (backend.emulated) untimed_.insert(backend.name);
    }
    if (!old_.report.complete) found_.warnings.push_back(old_.path + " is unfinished");
    if (!new_.report.complete) found_.errors.push_back(new_.path + " is unfinished");
    if (new_.report.complete && has_journal(new_.path)) found_.errors.push_back(stale_warning(new_.path));
    if (!new_.report.lost_failures.empty()) found_.errors.push_back(new_.report.lost_failures);
    const auto has_times = [](const Side& side) {
      return std::ranges::any_of(side.outcomes, [](const Outcome& one) { return !one.timings.empty(); });
    };
    if (has_times(old_) && !has_times(new_))
      found_.errors.push_back(
          fmt::format("{} has times and {} has none, so no speed is compared", old_.path, new_.path));
  }

  Change& add(ChangeKind kind, const Outcome* was, const Outcome* is, std::string detail) {
    const Outcome& latest = is != nullptr ? *is : *was;
    const auto status = [](const Outcome* one) { return one != nullptr ? std::optional(one->status) : std::nullopt; };
    return found_[kind].emplace_back(Change{latest.id, latest.backend, latest.variant, std::move(detail), status(was),
                                            status(is), is != nullptr ? is->repro : ""});
  }

  void compare_outcomes(const Outcome& was, const Outcome& is) {
    ++found_.compared;
    const bool failed = is_failure(was.status);
    if (is_failure(is.status)) {
      if (failed) ++found_.still_failing;
      if (!failed) add(ChangeKind::new_failure, &was, &is, is.reason);
    } else if (is.status == Status::unsupported) {
      if (was.status != Status::unsupported) add(ChangeKind::lost, &was, &is, "now unsupported: " + is.reason);
    } else if (is.status == Status::known) {
      if (was.status == Status::pass) add(ChangeKind::newly_known, &was, &is, is.reason);
      if (was.status == Status::known && is.hides_crash && !was.hides_crash)
        add(ChangeKind::newly_known, &was, &is, "now crashes or hangs: " + is.reason);
    } else if (failed || was.status == Status::known) {
      const bool allowed_more = !is.arithmetic.empty() && is.arithmetic != was.arithmetic;
      add(ChangeKind::fixed, &was, &is,
          (allowed_more ? "passes under " + is.arithmetic + "; " : "") + "was: " + was.reason);
    } else if (was.status == Status::pass) {
      compare_passes(was, is);
    }
  }

  void compare_passes(const Outcome& was, const Outcome& is) {
    if (is.loosened && !was.loosened) {
      add(ChangeKind::less_headroom, &was, &is, "now passes only the relaxed tolerance");
    } else if (is.arithmetic != was.arithmetic) {
      // Errors over different bounds do not compare.
      if (!is.arithmetic.empty()) add(ChangeKind::less_headroom, &was, &is, "now judged under " + is.arithmetic);
    } else if (is.loosened == was.loosened && is.worst_ratio - was.worst_ratio > options_.threshold) {
      add(ChangeKind::less_headroom, &was, &is,
          fmt::format("{:.3g} -> {:.3g} of the bound", was.worst_ratio, is.worst_ratio))
          .values = {was.worst_ratio, is.worst_ratio};
    }
    if (!was.timings.empty() && !is.timings.empty()) timed_[is.backend].emplace_back(&was, &is);
  }

  void compare_speeds(const std::string& backend, const Pairs& outcomes) {
    if (untimed_.contains(backend)) {
      found_.warnings.push_back(
          fmt::format("the times of {} are not compared: it is emulated, or another device", backend));
      return;
    }
    std::vector<TimedPair> pairs;
    for (const auto& [was, is] : outcomes) pairs.push_back({was->timings, is->timings});
    const std::vector<SpeedChange> speeds = speed_changes(pairs);
    std::vector<double> noises;
    double total = 0;
    std::size_t unsure = 0;
    const double threshold = std::log1p(options_.threshold);
    for (std::size_t i = 0; i < speeds.size(); ++i) {
      const SpeedChange& speed = speeds[i];
      total += speed.change;
      const double noise = noises.emplace_back(std::expm1(speed.noise));
      if (speed.change > threshold && speed.change <= speed.noise) ++unsure;
      if (std::abs(speed.change) <= std::max(speed.noise, threshold)) continue;
      Change& change =
          add(speed.change > 0 ? ChangeKind::slower : ChangeKind::faster, outcomes[i].first, outcomes[i].second,
              fmt::format("{} -> {} ({:+.0f}%, noise {:.0f}%)", format_duration(speed.before_ns),
                          format_duration(speed.after_ns), 100 * std::expm1(speed.change), 100 * noise));
      change.values = {speed.before_ns, speed.after_ns};
      change.noise = noise;
    }
    found_.speeds.push_back({backend, speeds.size(), std::exp(total / static_cast<double>(speeds.size())),
                             quartiles(noises).median, unsure});
  }

  const CompareOptions& options_;
  Side old_;
  Side new_;
  bool by_variant_ = false;
  std::set<std::string> untimed_;
  std::map<std::string, Pairs> timed_;
  Comparison found_;
};

}  // namespace

bool Comparison::regressed() const {
  const auto any = [&](ChangeKind kind) { return !(*this)[kind].empty(); };
  return !errors.empty() || any(ChangeKind::new_failure) || any(ChangeKind::lost) || any(ChangeKind::slower);
}

Comparison compare_reports(const CompareOptions& options) { return Comparer(options).compare(); }

}  // namespace opsweep
