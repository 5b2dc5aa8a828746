#pragma once

#include <opsweep/ops/attention.h>

#include <algorithm>

#include "ops/definition.h"

namespace opsweep::ops {

/// The most elements in a head of queries, keys or values.
inline constexpr std::size_t max_head_depth = 256;

/// The keys from `begin` up to `end`, which is left out. There are none if `end` is not above `begin`.
struct KeyRange {
  std::int64_t begin;
  std::int64_t end;
};

/// An attention problem, as its kernels see it. The queries that share a head of keys are its rows: row r is query
/// r / group of the group's head r % group, so that neighbouring rows see nearly the same keys.
struct AttentionTask {
  explicit AttentionTask(const Problem& problem);

  std::size_t batches;
  std::size_t key_heads;
  std::size_t group;  ///< Query heads for each head of keys.
  std::size_t queries;
  std::size_t keys;
  std::size_t depth;
  std::size_t value_depth;
  float scale;
  float softcap;
  Causal causal;
  std::int64_t window;
  std::size_t mask_input = 0;     ///< Its place among the inputs; 0 if there is none.
  std::size_t lengths_input = 0;  ///< Likewise.

  /// In elements, along the batch, the head and the key. Along the depth they are 1.
  using CacheStrides = std::array<std::size_t, 3>;
  CacheStrides key_strides{};
  CacheStrides value_strides{};
  /// Along the batch, the head, the query and the key; 0 where the mask is broadcast.
  std::array<std::size_t, 4> mask_strides{};

  [[nodiscard]] std::size_t rows() const { return group * queries; }

  /// What a query sees, if `length` keys are in use. Both ends grow with the query.
  [[nodiscard]] KeyRange visible(std::size_t query, std::int64_t length) const {
    const std::int64_t first_position = causal == Causal::first ? 0 : length - static_cast<std::int64_t>(queries);
    const std::int64_t next = first_position + static_cast<std::int64_t>(query) + 1;
    return {window > 0 ? std::max<std::int64_t>(next - window, 0) : 0,
            causal == Causal::none ? length : std::min(next, length)};
  }

  /// The most keys that the queries of so many neighbouring rows see.
  [[nodiscard]] std::size_t most_keys(std::size_t tile_rows) const {
    return window > 0 && causal != Causal::none ? std::min(keys, static_cast<std::size_t>(window) + tile_rows) : keys;
  }
};

}  // namespace opsweep::ops
