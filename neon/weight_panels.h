// Weights that are codes with scales, rearranged so that each lane of a vector has a column of its own. The formulas of
// a format then apply lane by lane, and no sum is ever taken across lanes. Nothing is decoded or widened here.
//
//   panel  As many columns as a vector has lanes. Its blocks follow one another along the depth.
//   block  Of a panel: [word][lane], and then the short field of each lane as 16 bits. See ops/weight_blocks.h.
//   group  Of uint4 and int8, whose scales are inputs of their own: [scale or offset][lane], as floats.
#pragma once

#include <cstddef>
#include <span>

#include "neon/scratch.h"
#include "ops/product.h"
#include "ops/weight_blocks.h"

namespace opsweep::cpu {

/// The bytes of one block of a panel.
constexpr std::size_t panel_block_bytes(ops::BlockWords block, std::size_t lanes) {
  return lanes * (4 * block.words + (block.short_bytes > 0 ? 2 : 0));
}

/// Copies a stored block into one lane of a panel's block.
void place_block(DataType type, const std::byte* from, std::size_t lane, std::size_t lanes, std::byte* to);

class WeightPanels {
 public:
  /// Allocates, but does not pack.
  WeightPanels(const ops::ProductTask& task, std::size_t lanes);

  /// `data` has the host address of each input. Panels count through all the sets of weights.
  void pack(std::span<const void* const> data, std::size_t panel) const;

  [[nodiscard]] const std::byte* blocks(std::size_t panel) const { return blocks_[0] + panel * panel_bytes_; }
  /// The blocks of `count` slices from `slice` of a panel on, which may go on into later panels.
  [[nodiscard]] std::span<const std::byte> blocks_from(std::size_t panel, std::size_t slice, std::size_t count) const;
  [[nodiscard]] const float* groups(std::size_t panel) const { return groups_[0] + panel * group_count_ * 2 * lanes_; }

  std::size_t per_set;
  std::size_t slices;    ///< Along the depth.
  unsigned group_shift;  ///< A weight's position, shifted right by this, is its group.

 private:
  void pack_column(const std::byte* weights, std::size_t column, std::size_t lane, std::byte* to) const;

  ops::ProductTask task_;
  std::size_t lanes_;
  ops::BlockWords block_;
  std::size_t panel_bytes_;
  std::size_t group_count_;
  Scratch<std::byte> blocks_;
  Scratch<float> groups_;
};

}  // namespace opsweep::cpu
