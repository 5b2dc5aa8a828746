// Pairwise testing: few rows that between them hold every pair of values. Most faults that depend on parameters need
// only two of them to meet, and a table of pairs grows with the two longest lists, not with the product of all.
//
// An axis is a list of values for one key, or for several keys that step together. A row picks an index on each axis.
// A row holds a pair only if the row is valid and both keys apply in it.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace opsweep {

struct PairAxis {
  std::size_t length;
  std::size_t keys;
};

using PairRow = std::vector<std::uint64_t>;

/// Whether each key applies in the row, in the order of the axes. Empty if the row is invalid.
using KeysInRow = std::function<std::vector<bool>(const PairRow&)>;

/// The rows depend on the arguments alone, and are fewest when the longest axes come first.
/// Throws UsageError if there are too many values, or too many pairs that no valid row holds.
std::vector<PairRow> cover_pairs(const std::vector<PairAxis>& axes, const KeysInRow& keys_in);

}  // namespace opsweep
