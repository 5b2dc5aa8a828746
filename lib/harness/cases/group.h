#pragma once

#include "harness/cases/case.h"
#include "harness/cases/value_list.h"

namespace opsweep {

enum class Mode { precommit, nightly, benchmark, huge };

constexpr std::array<std::string_view, 4> choice_names(Mode /*tag*/) {
  return {"precommit", "nightly", "benchmark", "huge"};
}

/// Which combinations of a group's values become cases.
struct Form {
  enum class Kind { product, pairs, draws };
  Kind kind = Kind::product;
  std::uint64_t draws = 0;
  /// Pairs and draws take only the cases within these. Bytes are those of all the case's tensors.
  std::uint64_t min_bytes = 0;
  std::uint64_t max_bytes = UINT64_MAX;
  std::uint64_t max_operations = UINT64_MAX;
};

/// Values for the keys of one operator, and the cases that they make, expanded on demand.
class Group {
 public:
  /// Lists that step together. They must be equally long.
  using Axis = std::vector<ValueList>;

  explicit Group(const OperatorKeys& op, Form form = {})
      : op_(&op), form_(form), size_(form.draws > 0 ? form.draws : 1) {}

  /// The key of a named size, for its ValueList. It lives as long as any copy of the group.
  const ParamSpec& add_size(std::string_view name);
  void add_axis(Axis lists);

  /// Throws UsageError for what make_case would refuse in the middle of a sweep.
  void check() const;
  /// Finds the pairs or the draws, which takes time, and so is left until the group is selected. It must come before
  /// `at`. Throws UsageError if no case is valid.
  void choose_cases(std::uint64_t seed);

  [[nodiscard]] const OperatorKeys& op() const { return *op_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  /// In a product, the last axis moves fastest.
  [[nodiscard]] Case at(std::uint64_t index) const;

  /// Nightly includes precommit. A group with no modes is in all but huge.
  [[nodiscard]] bool is_in(Mode mode) const;
  std::vector<Mode> modes;
  /// What rejections must say: one text for all the cases, or one for each.
  std::vector<std::string> reasons;
  std::string place;  ///< In its dataset, for errors.

 private:
  using Row = std::vector<std::uint64_t>;
  /// Gives the value of one of an axis's lists.
  using Pick = std::function<Value(std::size_t axis, const ValueList& list, NamedSizes& sizes)>;
  struct Combination {
    Params params;
    std::vector<std::pair<std::string_view, std::string>> uses;  ///< A key, and a size that its value has in it.
  };

  [[nodiscard]] Combination combine(const Pick& pick) const;
  [[nodiscard]] Combination combine(const Row& row) const;
  [[nodiscard]] Combination draw(std::uint64_t attempt) const;
  [[nodiscard]] Row product_row(std::uint64_t index) const;
  /// Why pairs and draws cannot take the case; empty if they can.
  [[nodiscard]] std::string objection(const Case& made) const;
  [[nodiscard]] std::vector<bool> keys_in(const Row& row) const;
  void choose_pairs();
  void choose_draws(std::uint64_t seed);

  const OperatorKeys* op_;
  Form form_;
  std::vector<std::shared_ptr<const ParamSpec>> sizes_;
  std::vector<Axis> axes_;
  std::uint64_t size_;
  std::vector<Row> rows_;                ///< Of pairs.
  std::vector<std::uint64_t> attempts_;  ///< The draws that gave a new, valid case.
  Random random_{0};
};

}  // namespace opsweep
