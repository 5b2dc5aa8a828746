#include "neon/weight_panels.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

namespace opsweep::cpu {
namespace {

using Slice = std::array<std::byte, ops::slice_elements>;

/// From uint4's neighbours in a byte to the order of q4_0, where a byte has elements i and i + 16.
Slice with_split_nibbles(const Slice& stored) {
  Slice split{};
  for (std::size_t i = 0; i < 16; ++i) {
    const auto nibble = [&](std::size_t k) { return stored[k / 2] >> (k % 2 * 4) & std::byte{15}; };
    split[i] = nibble(i) | nibble(i + 16) << 4;
  }
  return split;
}

/// q5_0 has the fifth bit of code k in bit k. Kernels want it in bit k / 4 of byte k % 4.
void transpose_fifth_bits(std::byte* word) {
  std::uint32_t stored = 0;
  std::memcpy(&stored, word, 4);
  std::uint32_t moved = 0;
  // The product spreads four bits over the bytes.
  for (std::uint32_t i = 0; i < 8; ++i) moved |= ((stored >> 4 * i & 15U) * 0x00204081U & 0x01010101U) << i;
  std::memcpy(word, &moved, 4);
}

/// q6_k keeps the low four and the high two bits of every code apart. Kernels want four words of codes in three: each
/// byte has a whole code, and above it two bits of a code of the fourth word.
void place_whole_codes(const std::byte* from, std::size_t word_bytes, std::byte* to) {
  std::array<std::uint32_t, 48> stored{};
  std::memcpy(stored.data(), from, sizeof(stored));
  for (std::size_t run = 0; run < 16; ++run) {
    const std::size_t half = run / 8;
    const std::size_t quarter = run / 2 % 4;
    const std::uint32_t* low = &stored[16 * half + quarter % 2 * 8 + run % 2 * 4];
    const std::uint32_t* high = &stored[32 + 8 * half + run % 2 * 4];
    const auto codes = [&](std::size_t i) {
      return (low[i] >> (quarter / 2 * 4) & 0x0F0F0F0FU) | (high[i] >> (2 * quarter) & 0x03030303U) << 4U;
    };
    for (std::size_t i = 0; i < 3; ++i, to += word_bytes) {
      const std::uint32_t word = codes(i) | (codes(3) << (6 - 2 * i) & 0xC0C0C0C0U);
      std::memcpy(to, &word, 4);
    }
  }
}

}  // namespace

void place_block(DataType type, const std::byte* from, std::size_t lane, std::size_t lanes, std::byte* to) {
  const ops::BlockWords block = ops::block_words(type);
  for (std::size_t word = 0; word < block.words; ++word)
    std::memcpy(to + 4 * (word * lanes + lane), from + block.first_word_byte + 4 * word, 4);
  if (type == DataType::q5_0) transpose_fifth_bits(to + 4 * lane);
  if (type == DataType::q6_k) place_whole_codes(from, 4 * lanes, to + 4 * lane);
  std::byte* short_field = to + 4 * block.words * lanes + 2 * lane;
  for (std::size_t i = 0; i < block.short_bytes; ++i) short_field[i] = from[block.short_byte + i];
}

WeightPanels::WeightPanels(const ops::ProductTask& task, std::size_t lanes)
    : per_set(ceil_div(task.out_channels(), lanes)),
      slices(ceil_div(task.depth(), ops::slice_elements)),
      group_shift(task.scale_group > 0 ? static_cast<unsigned>(std::countr_zero(task.scale_group)) : 63),
      task_(task),
      lanes_(lanes),
      block_(ops::block_words(task.weights.dtype)),
      panel_bytes_(slices / block_.slices * panel_block_bytes(block_, lanes)),
      group_count_(task.scales_input != 0 ? ((slices * ops::slice_elements - 1) >> group_shift) + 1 : 0),
      blocks_(1, task.weight_sets * per_set * panel_bytes_),
      groups_(1, task.weight_sets * per_set * group_count_ * 2 * lanes) {}

std::span<const std::byte> WeightPanels::blocks_from(std::size_t panel, std::size_t slice, std::size_t count) const {
  const std::size_t all = task_.weight_sets * per_set * panel_bytes_;
  const std::size_t slice_bytes = panel_bytes_ / slices;
  const std::size_t first = std::min(panel * panel_bytes_ + slice * slice_bytes, all);
  return {blocks_[0] + first, std::min(count * slice_bytes, all - first)};
}

void WeightPanels::pack(std::span<const void* const> data, std::size_t panel) const {
  const std::size_t columns = task_.out_channels();
  const std::size_t first = panel % per_set * lanes_;
  const auto* weights =
      static_cast<const std::byte*>(data[1]) + panel / per_set * (task_.weights.bytes() / task_.weight_sets);
  const std::size_t stored_groups = task_.scale_group > 0 ? ceil_div(task_.depth(), task_.scale_group) : 1;
  for (std::size_t lane = 0; lane < std::min(lanes_, columns - first); ++lane) {
    pack_column(weights, first + lane, lane, blocks_[0] + panel * panel_bytes_);
    float* to = groups_[0] + panel * group_count_ * 2 * lanes_ + lane;
    for (std::size_t group = 0; group < std::min(group_count_, stored_groups); ++group, to += 2 * lanes_) {
      const std::size_t index = (first + lane) * stored_groups + group;
      const std::int32_t usual_offset = task_.scale_group > 0 ? 8 : task_.weights.qinfo.offset;
      to[0] = static_cast<const float*>(data[task_.scales_input])[index];
      to[lanes_] = static_cast<float>(
          task_.offsets_input != 0 ? static_cast<const std::int32_t*>(data[task_.offsets_input])[index] : usual_offset);
    }
  }
}

void WeightPanels::pack_column(const std::byte* weights, std::size_t column, std::size_t lane, std::byte* to) const {
  const std::size_t row_bytes = task_.weights.bytes() / task_.weight_sets / task_.out_channels();
  const std::size_t step = task_.depth_major ? task_.out_channels() : 1;
  const std::byte* row = weights + column * (task_.depth_major ? 1 : row_bytes);
  for (std::size_t at = 0; at < slices / block_.slices * block_.bytes();
       at += block_.bytes(), to += panel_block_bytes(block_, lanes_)) {
    if (is_block_format(task_.weights.dtype)) {
      place_block(task_.weights.dtype, row + at, lane, lanes_, to);
      continue;
    }
    // The row may end within the slice. The activations are 0 from there on.
    Slice slice{};
    for (std::size_t i = 0; i < std::min(block_.bytes(), row_bytes - at); ++i) slice[i] = row[(at + i) * step];
    if (task_.weights.dtype == DataType::uint4) slice = with_split_nibbles(slice);
    place_block(task_.weights.dtype, slice.data(), lane, lanes_, to);
  }
}

}  // namespace opsweep::cpu
