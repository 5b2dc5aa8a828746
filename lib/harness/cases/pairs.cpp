#include "harness/cases/pairs.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "support/random.h"
#include "support/usage_error.h"

namespace opsweep {
namespace {

constexpr std::size_t max_paired_values = 512;
/// A value or a pair counts as impossible once this many rows that have it were invalid. A valid row that drops its key
/// says more, and counts for several.
constexpr std::uint64_t tries_in_a_valid_row = 8;
constexpr std::uint64_t tries_for_a_value = 2048;
constexpr std::uint64_t tries_for_a_pair = 256;
constexpr std::uint64_t max_tries = 500'000;

/// Works in two passes. The first finds an example, a valid row, for each pair that has one. The second builds rows
/// greedily from those pairs alone, and falls back on the example where the greedy row is invalid.
class PairCover {
 public:
  PairCover(const std::vector<PairAxis>& axes, const KeysInRow& keys_in) : axes_(axes), keys_in_(keys_in) {
    std::size_t count = 0;
    for (const PairAxis& axis : axes) count += axis.length * axis.keys;
    if (count > max_paired_values)
      throw UsageError("pairs are made of at most {} values in all, not {}; use draw for more", max_paired_values,
                       count);
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      first_of_axis_.push_back(values_.size());
      for (std::size_t i = 0; i < axes[axis].length * axes[axis].keys; ++i)
        values_.push_back({axis, i / axes[axis].keys});
    }
    example_of_.assign(count * count, none);
    missing_.assign(count * count, false);
    missing_with_.assign(count, 0);
  }

  std::vector<PairRow> build() {
    for (std::size_t a = 0; a < values_.size(); ++a) find_example(a, a);
    for_each_pair([&](std::size_t a, std::size_t b) { find_example(a, b); });
    std::vector<PairRow> rows;
    const auto add_row = [&](std::size_t a, std::size_t b) {
      if (missing_[cell(a, b)]) rows.push_back(cover(a, b));
    };
    for_each_pair(add_row);
    for (std::size_t a = 0; a < values_.size(); ++a) add_row(a, a);
    return rows;
  }

 private:
  /// One value of one key. Values are numbered by axis, then index, then key; a value alone is the pair (a, a).
  struct KeyValue {
    std::size_t axis;
    std::uint64_t index;
  };
  using Held = std::vector<std::size_t>;
  static constexpr std::size_t none = SIZE_MAX;

  [[nodiscard]] std::size_t cell(std::size_t a, std::size_t b) const { return a * values_.size() + b; }
  [[nodiscard]] std::size_t first_value(std::size_t axis, std::uint64_t index) const {
    return first_of_axis_[axis] + index * axes_[axis].keys;
  }

  void for_each_pair(const auto& visit) const {
    for (std::size_t a = 0; a < values_.size(); ++a) {
      for (std::size_t b = a + 1; b < values_.size(); ++b) {
        const bool exclusive = values_[a].axis == values_[b].axis && values_[a].index != values_[b].index;
        if (!exclusive && example_of_[cell(a, a)] != none && example_of_[cell(b, b)] != none) visit(a, b);
      }
    }
  }

  /// The values that count in a row; none if it is invalid.
  [[nodiscard]] Held held_by(const PairRow& row) const {
    const std::vector<bool> applies = keys_in_(row);
    Held held;
    std::size_t key = 0;
    for (std::size_t axis = 0; axis < axes_.size() && !applies.empty(); ++axis) {
      for (std::size_t i = 0; i < axes_[axis].keys; ++i) {
        if (applies[key++]) held.push_back(first_value(axis, row[axis]) + i);
      }
    }
    return held;
  }

  void set_missing(std::size_t a, std::size_t b, bool missing) {
    if (missing_[cell(a, b)] == missing) return;
    missing_[cell(a, b)] = missing;
    missing_with_[a] += missing ? 1 : -1;
  }

  void find_example(std::size_t a, std::size_t b) {
    const std::uint64_t tries = a == b ? tries_for_a_value : tries_for_a_pair;
    std::uint64_t choices = 1;
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
      if (axis != values_[a].axis && axis != values_[b].axis)
        choices = std::min(choices * axes_[axis].length, tries + 1);
    }
    const bool few = choices <= tries / tries_in_a_valid_row;
    for (std::uint64_t i = 0, spent = 0; spent < tries && example_of_[cell(a, b)] == none; ++i) {
      if (few && i == choices) break;
      if (++tried_ > max_tries)
        throw UsageError("too many of the pairs have no valid case; split the group, or zip the keys that conflict");
      PairRow row = few ? numbered_row(a, b, i) : random_row(a, b, i % 2 == 1 && a != b);
      for (const std::size_t value : {a, b}) row[values_[value].axis] = values_[value].index;
      spent += keep_example(row) ? tries_in_a_valid_row : 1;
    }
  }

  /// Says whether the row is valid.
  bool keep_example(const PairRow& row) {
    const Held held = held_by(row);
    bool needed = false;
    for (const std::size_t a : held) {
      for (const std::size_t b : held) {
        if (example_of_[cell(a, b)] != none) continue;
        example_of_[cell(a, b)] = examples_.size();
        set_missing(a, b, true);
        needed = true;
      }
    }
    if (needed) examples_.push_back(row);
    return !held.empty();
  }

  /// Counts through the axes that are neither a's nor b's.
  [[nodiscard]] PairRow numbered_row(std::size_t a, std::size_t b, std::uint64_t number) const {
    PairRow row(axes_.size());
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
      if (axis == values_[a].axis || axis == values_[b].axis) continue;
      row[axis] = number % axes_[axis].length;
      number /= axes_[axis].length;
    }
    return row;
  }

  /// Where valid rows are rare, a blend of the two values' own examples is far likelier to be one.
  [[nodiscard]] PairRow random_row(std::size_t a, std::size_t b, bool blend) const {
    const Random random(tried_);
    PairRow row(axes_.size());
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
      const std::uint64_t source = random.below(2 * axis, 7);
      const std::size_t parent = source < 3 ? a : b;
      row[axis] = blend && source < 6 ? examples_[example_of_[cell(parent, parent)]][axis]
                                      : random.below(2 * axis + 1, axes_[axis].length);
    }
    return row;
  }

  [[nodiscard]] std::size_t missing_between(const Held& some, const Held& others) const {
    std::size_t count = 0;
    for (const std::size_t a : some) {
      for (const std::size_t b : others) count += missing_[cell(a, b)] ? 1 : 0;
    }
    return count;
  }

  [[nodiscard]] Held values_at(std::size_t axis, std::uint64_t index) const {
    Held values(axes_[axis].keys);
    std::iota(values.begin(), values.end(), first_value(axis, index));
    return values;
  }

  /// The index that makes the most missing pairs with `chosen`; among equals, the one with the most still to make.
  [[nodiscard]] std::uint64_t best_index(std::size_t axis, const Held& chosen, std::uint64_t start) const {
    std::uint64_t best = start;
    std::pair<std::size_t, int> best_score;
    for (std::uint64_t step = 0; step < axes_[axis].length; ++step) {
      const std::uint64_t index = (start + step) % axes_[axis].length;
      const Held own = values_at(axis, index);
      const std::pair score(missing_between(own, chosen), missing_with_[own.front()]);
      if (score <= best_score) continue;
      best_score = score;
      best = index;
    }
    return best;
  }

  [[nodiscard]] PairRow greedy_row(std::size_t a, std::size_t b) const {
    const Random random(cell(a, b));
    PairRow row(axes_.size(), none);
    Held chosen;
    const auto choose = [&](std::size_t axis, std::uint64_t index) {
      row[axis] = index;
      for (const std::size_t value : values_at(axis, index)) chosen.push_back(value);
    };
    for (const std::size_t value : {a, b}) choose(values_[value].axis, values_[value].index);
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
      if (row[axis] == none) choose(axis, best_index(axis, chosen, random.below(axis, axes_[axis].length)));
    }
    return row;
  }

  /// A valid row that holds the pair, and as many other missing ones as it can. They are missing no longer.
  PairRow cover(std::size_t a, std::size_t b) {
    const auto has_pair = [&](const Held& held) {
      return std::ranges::binary_search(held, a) && std::ranges::binary_search(held, b);
    };
    const PairRow wanted = greedy_row(a, b);
    PairRow row = wanted;
    Held held = held_by(row);
    if (!has_pair(held)) {
      row = examples_[example_of_[cell(a, b)]];
      held = held_by(row);
    }
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
      if (row[axis] == wanted[axis]) continue;
      const std::uint64_t before = std::exchange(row[axis], wanted[axis]);
      Held changed = held_by(row);
      if (has_pair(changed) && missing_between(changed, changed) >= missing_between(held, held)) {
        held = std::move(changed);
      } else {
        row[axis] = before;
      }
    }
    for (const std::size_t one : held) {
      for (const std::size_t other : held) set_missing(one, other, false);
    }
    return row;
  }

  const std::vector<PairAxis>& axes_;
  const KeysInRow& keys_in_;
  std::vector<KeyValue> values_;
  std::vector<std::size_t> first_of_axis_;
  std::vector<PairRow> examples_;
  std::vector<std::size_t> example_of_;  ///< By cell.
  std::vector<bool> missing_;            ///< By cell: the pair has an example, and no row holds it yet.
  std::vector<int> missing_with_;        ///< By value: how many of its pairs are missing.
  std::uint64_t tried_ = 0;
};

}  // namespace

std::vector<PairRow> cover_pairs(const std::vector<PairAxis>& axes, const KeysInRow& keys_in) {
  return PairCover(axes, keys_in).build();
}

}  // namespace opsweep
