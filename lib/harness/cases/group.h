#pragma once

#include "harness/cases/case.h"
#include "harness/cases/value_list.h"

namespace opsweep {

enum class Mode { precommit, nightly, benchmark };

constexpr std::array<std::string_view, 3> choice_names(Mode /*tag*/) { return {"precommit", "nightly", "benchmark"}; }

/// A cartesian product of values for one operator, expanded on demand.
class Group {
 public:
  explicit Group(const OperatorKeys& op) : op_(&op) {}

  /// Lists that step together. They must be equally long.
  void add_axis(std::vector<ValueList> lists);
  [[nodiscard]] bool has_key(std::string_view key) const;

  /// Throws UsageError for what make_case would refuse in the middle of a sweep.
  void check() const;

  [[nodiscard]] const OperatorKeys& op() const { return *op_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  /// The last axis moves fastest.
  [[nodiscard]] Case at(std::uint64_t index) const { return make_case(*op_, params_at(index)); }

  /// Nightly includes precommit. A group with no modes is in all of them.
  [[nodiscard]] bool is_in(Mode mode) const;
  std::vector<Mode> modes;

 private:
  [[nodiscard]] Params params_at(std::uint64_t index) const;

  const OperatorKeys* op_;
  std::vector<std::vector<ValueList>> axes_;
  std::uint64_t size_ = 1;
};

}  // namespace opsweep
