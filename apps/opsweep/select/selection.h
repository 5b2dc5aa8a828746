#pragma once

#include <memory>
#include <set>

#include "harness/cases/group.h"
#include "report/report.h"
#include "select/sweep_case.h"

namespace opsweep {

struct SelectionOptions {
  std::vector<std::string> targets{};  ///< Operators and case ids.
  std::optional<Mode> mode{};
  Mode default_mode = Mode::precommit;
  std::string dataset{};
  std::string vectors{};
  std::vector<std::pair<std::string, std::string>> parameters{};  ///< Parameter flags: a key and its text.
  std::vector<std::string> where{};
  std::string filter{};
  Shard shard{};
  /// The only names to keep. With no other source of cases, they are rebuilt from these.
  std::optional<std::set<std::string>> only{};
  bool skip_rejected = false;  ///< For commands that need an operator with an output.
  std::uint64_t seed = 0;      ///< For the groups that draw their cases.
};

/// The cases that a command line asks for, each once, made as they are needed.
class Selection {
 public:
  /// Throws UsageError, also if no case is selected in any shard.
  explicit Selection(const SelectionOptions& options);
  Selection(const Selection&) = delete;
  Selection& operator=(const Selection&) = delete;
  ~Selection();

  std::optional<SweepCase> next();

  /// From 0 to 1.
  [[nodiscard]] double progress() const;
  /// Combinations so far that the operator rejects, and the first one's reason.
  [[nodiscard]] std::uint64_t left_out() const;
  [[nodiscard]] const std::string& first_rejection() const;
  /// The same for the same selection, whatever the shard.
  [[nodiscard]] const std::string& description() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace opsweep
