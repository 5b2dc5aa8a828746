#include "report/comparison.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "harness/cases/case.h"
#include "report/differences.h"
#include "report/report_file.h"
#include "report/speed_change.h"
#include "report/table.h"
#include "support/text.h"
#include "support/usage_error.h"

namespace opsweep {
namespace {

/// The little of a result that is compared.
struct Outcome {
  std::string id, backend, variant;
  std::string reason, repro;
  std::string arithmetic;  ///< Empty for the default.
  Status status = Status::pass;
  bool loosened = false;
  bool hides_crash = false;  ///< It is known, and would be a crash or a timeout without the list.
  bool is_new = false;
  bool is_repeat = false;
  double worst_ratio = 0;
  std::optional<Timing> timing;
};

void fields(Outcome& o, auto& io) {
  for (std::string* text : {&o.id, &o.backend, &o.variant, &o.reason, &o.repro, &o.arithmetic}) io.carry(*text);
  for (bool* flag : {&o.loosened, &o.hides_crash, &o.is_new, &o.is_repeat}) io.carry(*flag);
  io.carry(o.status);
  io.carry(o.worst_ratio);
  io.carry(o.timing);
}

Outcome outcome_of(Result& result, bool is_new, bool is_repeat) {
  const Status unlisted = result.known ? result.known->status : Status::pass;
  return {std::move(result.id),
          result.backend,
          result.variant,
          result.known ? result.known->reason : result.reason,
          std::move(result.repro),
          is_declared(result.arithmetic) ? result.arithmetic : "",
          result.status,
          !result.tolerance.empty(),
          unlisted == Status::crash || unlisted == Status::timeout,
          is_new,
          is_repeat,
          result.error ? result.error->worst_ratio : 0,
          result.timing && result.timing->median_ns > 0 ? result.timing : std::nullopt};
}

struct Side {
  std::string path;
  Report report{};
  bool has_times = false;
};

/// A case that passed on both sides. Its change has no detail yet.
struct TimedCase {
  Change change;
  TimedPair pair;
};

void fields(TimedCase& t, auto& io) {
  io.carry(t.change);
  io.carry(t.pair.before);
  io.carry(t.pair.after);
}

/// Sorts a larger size first. The bits of a double that is not negative rise with it.
std::string largest_first(double size) { return fmt::format("{:016x}", ~std::bit_cast<std::uint64_t>(size)); }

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
      : options_(options), old_(read_side(options.old_paths, false)), new_(read_side(options.new_paths, true)) {
    const bool all_before = old_.report.context.variant == "all";
    if (all_before != (new_.report.context.variant == "all"))
      throw UsageError("only {} was swept with --variant all, so the results do not pair",
                       (all_before ? old_ : new_).path);
    by_variant_ = all_before;
  }

  Comparison compare() {
    found_.old_context = old_.report.context;
    found_.new_context = new_.report.context;
    compare_contexts();
    for (auto next = outcomes_.begin(); next != outcomes_.end();) {
      // A backend may choose another variant, and it is still the same case.
      std::map<std::string, std::vector<Outcome>> by_variant;
      for (const std::string key(next.key()); next != outcomes_.end() && next.key() == key; ++next)
        by_variant[by_variant_ ? (*next).variant : ""].push_back(*next);
      for (const auto& [variant, outcomes] : by_variant) compare_case(outcomes);
    }
    for (auto& [backend, timed] : timed_) compare_speeds(backend, timed);
    return std::move(found_);
  }

 private:
  struct TimedCases {
    Spooled<TimedCase> cases;
    Noise noise;
  };

  Side read_side(const std::vector<std::string>& paths, bool is_new) {
    Side side{paths.front()};
    for (const std::string& path : paths) {
      const bool is_repeat = &path != &paths.front();
      Report report = read_report(path, [&](Result& result) {
        std::string key = key_of(result.id, result.backend);
        Outcome outcome = outcome_of(result, is_new, is_repeat);
        side.has_times = side.has_times || outcome.timing;
        outcomes_.add(std::move(key), std::move(outcome));
      });
      is_repeat ? check_repeat(side, path, report.context) : void(side.report = std::move(report));
    }
    return side;
  }

  static void check_repeat(const Side& side, const std::string& path, const Context& context) {
    for (const Difference& difference : differences(side.report.context, context)) {
      if (difference.aspect == Aspect::method || difference.aspect == Aspect::build ||
          difference.aspect == Aspect::device)
        throw UsageError("{} is no repeat of {}: {}", path, side.path, difference.text);
    }
  }

  /// Takes what all the files have of one case.
  void compare_case(const std::vector<Outcome>& outcomes) {
    const Outcome* was = nullptr;
    const Outcome* is = nullptr;
    TimedPair pair;
    for (const Outcome& one : outcomes) {
      if (!one.is_repeat) (one.is_new ? is : was) = &one;
      if (one.timing) (one.is_new ? pair.after : pair.before).push_back(*one.timing);
    }
    if (was != nullptr && is != nullptr) {
      compare_outcomes(*was, *is);
      if (was->status != Status::pass || is->status != Status::pass || pair.before.empty() || pair.after.empty())
        return;
      timed_[is->backend].noise.learn(pair);
      timed_[is->backend].cases.add("", {change_of(was, is, ""), std::move(pair)});
    } else if (is != nullptr) {
      ++found_.added;
      // Behind the cases that used to pass.
      if (new_.report.context.fails(is->status))
        found_[ChangeKind::new_failure].add("added", change_of(nullptr, is, is->reason));
    } else if (was != nullptr && was->status != Status::unsupported && !has_become_valid(was->id)) {
      add(ChangeKind::lost, was, nullptr, "not in the new report");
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
    if (old_.has_times && !new_.has_times)
      found_.errors.push_back(
          fmt::format("{} has times and {} has none, so no speed is compared", old_.path, new_.path));
  }

  static Change change_of(const Outcome* was, const Outcome* is, std::string detail) {
    const Outcome& latest = is != nullptr ? *is : *was;
    const auto status = [](const Outcome* one) { return one != nullptr ? std::optional(one->status) : std::nullopt; };
    return {latest.id,
            latest.backend,
            latest.variant,
            std::move(detail),
            status(was),
            status(is),
            is != nullptr ? is->repro : ""};
  }

  void add(ChangeKind kind, const Outcome* was, const Outcome* is, std::string detail) {
    found_[kind].add("", change_of(was, is, std::move(detail)));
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
      Change change =
          change_of(&was, &is, fmt::format("{:.3g} -> {:.3g} of the bound", was.worst_ratio, is.worst_ratio));
      change.values = {was.worst_ratio, is.worst_ratio};
      found_[ChangeKind::less_headroom].add(largest_first(is.worst_ratio), std::move(change));
    }
  }

  void compare_speeds(const std::string& backend, TimedCases& timed) {
    if (untimed_.contains(backend)) {
      found_.warnings.push_back(
          fmt::format("the times of {} are not compared: it is emulated, or another device", backend));
      return;
    }
    constexpr std::size_t most_plotted = 10'000;
    BackendSpeed& all = found_.speeds.emplace_back(BackendSpeed{backend, timed.cases.size()});
    double noise_ns = 0;
    double changes = 0;
    const double threshold = std::log1p(options_.threshold);
    for (const TimedCase& one : timed.cases) {
      const SpeedChange speed = timed.noise.judge(one.pair);
      changes += speed.change;
      all.old_total_ns += speed.before_ns;
      all.new_total_ns += speed.after_ns;
      const double noise = std::expm1(speed.noise);
      noise_ns += noise * speed.after_ns;
      if (speed.change > threshold && speed.change <= speed.noise) ++all.unsure;
      if (std::abs(speed.change) <= std::max(speed.noise, threshold)) {
        if (all.unchanged.size() < most_plotted) all.unchanged.push_back({speed.before_ns, speed.after_ns});
        continue;
      }
      Change change = one.change;
      change.detail = fmt::format("{} -> {} ({:+.0f}%, noise {:.0f}%)", format_duration(speed.before_ns),
                                  format_duration(speed.after_ns), 100 * std::expm1(speed.change), 100 * noise);
      change.values = {speed.before_ns, speed.after_ns};
      change.noise = noise;
      found_[speed.change > 0 ? ChangeKind::slower : ChangeKind::faster].add(largest_first(std::abs(speed.change)),
                                                                             std::move(change));
    }
    all.ratio = std::exp(changes / static_cast<double>(all.cases));
    all.noise = noise_ns / all.new_total_ns;
  }

  const CompareOptions& options_;
  Spooled<Outcome> outcomes_;  ///< Of all the files, by id and backend.
  Side old_;
  Side new_;
  bool by_variant_ = false;
  std::set<std::string> untimed_;
  std::map<std::string, TimedCases> timed_;
  Comparison found_;
};

}  // namespace

bool Comparison::regressed() const {
  const auto any = [&](ChangeKind kind) { return !(*this)[kind].empty(); };
  return !errors.empty() || any(ChangeKind::new_failure) || any(ChangeKind::lost) || any(ChangeKind::slower);
}

Comparison compare_reports(const CompareOptions& options) { return Comparer(options).compare(); }

}  // namespace opsweep
