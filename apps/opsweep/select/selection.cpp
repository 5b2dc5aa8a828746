#include "select/selection.h"

#include <algorithm>
#include <regex>
#include <utility>

#include "harness/cases/condition.h"
#include "select/candidates.h"
#include "select/seen_hashes.h"
#include "support/text.h"
#include "support/usage_error.h"

namespace opsweep {

class Selection::State {
 public:
  explicit State(const SelectionOptions& options)
      : candidates_(find_candidates(options)),
        shard_(options.shard),
        only_(options.only),
        skip_rejected_(options.skip_rejected) {
    total_ = candidates_.cases.size();
    for (const Group& group : candidates_.groups) total_ += group.size();
    check_case_count(static_cast<double>(total_));
    description = candidates_.description;
    for (const std::string& where : options.where) add_condition(where);
    if (!options.filter.empty()) set_filter(options.filter);
    if (only_)
      description += fmt::format(" --rerun-failed #{:016x}", stable_hash(join({only_->begin(), only_->end()}, "\n")));
    description = trim(description);

    waiting_ = advance();
    if (any_selected_ || (only_ && only_->empty())) return;
    if (!first_rejection.empty()) throw UsageError("{}", first_rejection);
    throw UsageError("no case is selected");
  }

  std::optional<SweepCase> next() { return waiting_ ? std::exchange(waiting_, std::nullopt) : advance(); }
  [[nodiscard]] double progress() const { return static_cast<double>(visited_) / static_cast<double>(total_); }

  std::string description;
  std::uint64_t left_out = 0;
  std::string first_rejection;

 private:
  void add_condition(const std::string& where) {
    const std::size_t equals = where.find('=');
    if (equals == std::string::npos) throw UsageError("--where takes KEY=V1,V2, not {}", in_quotes(where));
    at_place("--where", [&] {
      conditions_.emplace_back(where.substr(0, equals), where.substr(equals + 1), candidates_.operators);
    });
    description += " --where " + shell_word(where);
  }

  void set_filter(const std::string& pattern) {
    try {
      filter_.emplace(pattern);
    } catch (const std::regex_error& error) {
      throw UsageError("--filter: {} is not a regular expression: {}", in_quotes(pattern), error.what());
    }
    description += " --filter " + shell_word(pattern);
  }

  SweepCase next_candidate() {
    if (visited_++ < candidates_.cases.size()) return std::move(candidates_.cases[visited_ - 1]);
    if (in_group_ == candidates_.groups[group_].size()) {
      ++group_;
      in_group_ = 0;
    }
    return candidates_.groups[group_].at(in_group_++);
  }

  [[nodiscard]] bool is_wanted(const SweepCase& candidate) const {
    if (only_ && !only_->contains(candidate.name)) return false;
    if (skip_rejected_ && (candidate.expects_rejection() || candidate.id == custom_op)) return false;
    if (!std::ranges::all_of(conditions_, [&](const Condition& condition) { return condition.holds(candidate); }))
      return false;
    return !filter_ || std::regex_search(candidate.name, *filter_);
  }

  std::optional<SweepCase> advance() {
    while (visited_ < total_) {
      SweepCase candidate = next_candidate();
      if (!is_wanted(candidate)) continue;
      if (first_rejection.empty() && candidate.left_out()) first_rejection = candidate.rejection;
      any_selected_ = any_selected_ || !candidate.left_out();
      const std::uint64_t hash = stable_hash(candidate.name);
      if (hash % shard_.count != shard_.index - 1 || !seen_.insert(hash)) continue;
      if (!candidate.left_out()) return candidate;
      ++left_out;
    }
    return std::nullopt;
  }

  Candidates candidates_;
  Shard shard_;
  std::optional<std::set<std::string>> only_;
  bool skip_rejected_;
  std::vector<Condition> conditions_;
  std::optional<std::regex> filter_;
  SeenHashes seen_;
  std::optional<SweepCase> waiting_;
  std::uint64_t total_ = 0;
  std::uint64_t visited_ = 0;
  std::size_t group_ = 0;
  std::uint64_t in_group_ = 0;
  bool any_selected_ = false;
};

Selection::Selection(const SelectionOptions& options) : state_(std::make_unique<State>(options)) {}
Selection::~Selection() = default;

std::optional<SweepCase> Selection::next() { return state_->next(); }
double Selection::progress() const { return state_->progress(); }
std::uint64_t Selection::left_out() const { return state_->left_out; }
const std::string& Selection::first_rejection() const { return state_->first_rejection; }
const std::string& Selection::description() const { return state_->description; }

}  // namespace opsweep
