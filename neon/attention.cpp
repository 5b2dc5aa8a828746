// attention: the loops around attention_tiles.h, which has the arithmetic. ops/attention.h says what a row is.
//
// A tile is some rows of one head of keys, so each key is fetched and widened once for all the query heads that share
// it. Where there are too few tiles for the threads, as in decoding, each tile's keys are split among them, and the
// partial results are merged as the online softmax merges blocks.
#include "ops/attention.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <memory>
#include <numeric>

#include "core/device.h"
#include "core/problem.h"
#include "neon/host.h"
#include "neon/partition.h"
#include "neon/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/attention.cpp"
#include <hwy/foreach_target.h>

#include "neon/attention_tiles.h"
#include "neon/float_rows.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

/// A block of a cache's keys or values. Both numbers count elements.
struct StoredBlock {
  const void* cache;
  size_t first;
  size_t stride;

  template <class T>
  [[nodiscard]] BlockRows<T> rows() const {
    return {static_cast<const T*>(cache) + first, stride};
  }
};

/// A whole block of 16-bit floats, straight from the cache.
template <class T>
void add_in_place(const TileMemory& memory, const TileShape& shape, bool has_masks, StoredBlock keys,
                  StoredBlock values) {
  FewRows::add_rows(memory, shape, block_keys, has_masks, keys.rows<T>(), values.rows<T>());
}

/// Widens `count` rows of a cache, and prefetches the next block's.
template <class T>
void widen_block(StoredBlock block, size_t count, size_t depth, float* to) {
  auto [row, stride] = block.rows<T>();
  for (size_t key = 0; key < count; ++key, row += stride) {
    for (size_t byte = 0; byte < depth * sizeof(T); byte += cache_line_bytes)
      prefetch_cache_line(row, block_keys * stride * sizeof(T) + byte);
    size_t d = 0;
    for (; d + lanes <= depth; d += lanes, to += lanes) store(load(row + d), to);
    if (d < depth) store(load(row + d, depth - d), std::exchange(to, to + lanes));
  }
}

template <class Tile>
class AttentionKernel {
 public:
  AttentionKernel(const Problem& problem, const Host& host)
      : task_(problem),
        query_rows_(problem.inputs[0].dtype),
        widen_(with_float_storage(problem.inputs[1].dtype, []<class T>() { return &widen_block<T>; })),
        add_in_place_(choose_in_place(problem.inputs[1].dtype)),
        shape_{0, round_up(task_.depth, lanes), round_up(task_.value_depth, lanes), task_.scale, task_.softcap},
        tiles_per_head_(ceil_div(task_.rows(), Tile::height)),
        tiles_(task_.batches * task_.key_heads * tiles_per_head_),
        splits_(choose_splits(host)),
        partition_(host, tiles_ * splits_, task_.most_keys(Tile::height) / splits_ * task_.depth),
        memory_(partition_.parts(), (block_keys + Tile::height) * (shape_.depth + shape_.value_depth) +
                                        (2 * block_keys + 2) * Tile::height),
        partials_(1, splits_ > 1 ? tiles_ * splits_ * Tile::height * partial_length() : 0) {}

  void run(const Arguments& arguments) const {
    partition_.run([&](size_t begin, size_t end, size_t part) {
      for (size_t i = begin; i < end; ++i) compute(arguments, place_of(i / splits_), i % splits_, memory_of(part));
    });
    for (size_t tile = 0; splits_ > 1 && tile < tiles_; ++tile) merge_splits(arguments.output, place_of(tile));
  }

 private:
  struct TilePlace {
    size_t index;
    size_t batch;
    size_t key_head;
    size_t first_row;
    size_t rows;
  };

  /// A row's sums, then its peak and its total.
  using Partial = std::array<float, ops::max_head_depth + 2>;
  [[nodiscard]] size_t partial_length() const { return task_.value_depth + 2; }

  using AddInPlace = decltype(&add_in_place<float>);

  /// Widening a block first pays only if more than two rows use it. Null if it must be widened.
  [[nodiscard]] AddInPlace choose_in_place(DataType cache) const {
    const bool whole_vectors = task_.depth % lanes == 0 && task_.value_depth % lanes == 0;
    if (!std::is_same_v<Tile, FewRows> || task_.rows() > 2 || !whole_vectors || size_of(cache) != 2) return nullptr;
    return with_float_storage(cache, []<class T>() { return &add_in_place<T>; });
  }

  /// Enough for every thread to have an equal share, while each split keeps a few blocks.
  [[nodiscard]] size_t choose_splits(const Host& host) const {
    if (tiles_ >= 4 * host.threads) return 1;
    return std::min(host.threads / std::gcd(host.threads, tiles_),
                    ceil_div(task_.most_keys(Tile::height), 4 * block_keys));
  }

  /// Under a causal mask later rows see more keys, so a head's tiles are taken from both ends in turn.
  [[nodiscard]] TilePlace place_of(size_t tile) const {
    const size_t turn = tile % tiles_per_head_;
    const size_t first_row = (turn % 2 == 0 ? turn / 2 : tiles_per_head_ - 1 - turn / 2) * Tile::height;
    const size_t head = tile / tiles_per_head_;
    return {tile, head / task_.key_heads, head % task_.key_heads, first_row,
            std::min(Tile::height, task_.rows() - first_row)};
  }

  [[nodiscard]] TileMemory memory_of(size_t part) const {
    float* next = memory_[part];
    const auto take = [&](size_t count) { return std::exchange(next, next + count); };
    return {take(Tile::height * shape_.depth),
            take(block_keys * shape_.depth),
            take(block_keys * shape_.value_depth),
            take(Tile::height * block_keys),
            take(Tile::height * block_keys),
            take(Tile::height * shape_.value_depth),
            take(Tile::height),
            take(Tile::height)};
  }

  [[nodiscard]] size_t query_of(const TilePlace& tile, size_t row) const {
    return (tile.first_row + row) / task_.group;
  }
  [[nodiscard]] size_t head_of(const TilePlace& tile, size_t row) const {
    return tile.key_head * task_.group + (tile.first_row + row) % task_.group;
  }
  /// Counts through the queries of all batches and heads.
  [[nodiscard]] size_t line_of(const TilePlace& tile, size_t row) const {
    return (tile.batch * task_.key_heads * task_.group + head_of(tile, row)) * task_.queries + query_of(tile, row);
  }

  void compute(const Arguments& arguments, const TilePlace& tile, size_t split, const TileMemory& memory) const {
    const auto whole = static_cast<std::int64_t>(task_.keys);
    const std::int64_t length =
        task_.lengths_input == 0
            ? whole
            : std::clamp<std::int64_t>(arguments.inputs[task_.lengths_input].template host<const int32_t>()[tile.batch],
                                       0, whole);
    const ops::KeyRange first = task_.visible(query_of(tile, 0), length);
    const ops::KeyRange last = task_.visible(query_of(tile, tile.rows - 1), length);
    const auto any = static_cast<size_t>(std::max<std::int64_t>(last.end - first.begin, 0));
    const size_t share = round_up(ceil_div(any, splits_), block_keys);

    start(arguments.inputs[0], tile, memory);
    TileShape shape = shape_;
    shape.rows = tile.rows;
    for (size_t done = split * share; done < std::min(any, (split + 1) * share); done += block_keys) {
      const size_t key = static_cast<size_t>(first.begin) + done;
      const size_t count = std::min(block_keys, any - done);
      const auto block_of = [&](size_t input, const ops::AttentionTask::CacheStrides& strides) {
        return StoredBlock{arguments.inputs[input].template host<const std::byte>(),
                           tile.batch * strides[0] + tile.key_head * strides[1] + key * strides[2], strides[2]};
      };
      const StoredBlock keys = block_of(1, task_.key_strides);
      const StoredBlock values = block_of(2, task_.value_strides);
      const bool seen_by_all =
          std::cmp_greater_equal(key, last.begin) && std::cmp_less_equal(key + block_keys, first.end);
      const bool has_masks = task_.mask_input != 0 || !seen_by_all;
      if (has_masks) fill_masks(arguments.inputs[task_.mask_input], tile, length, key, count, memory.masks);
      if (add_in_place_ != nullptr && count == block_keys) {
        add_in_place_(memory, shape, has_masks, keys, values);
        continue;
      }
      widen_(keys, count, task_.depth, memory.keys);
      widen_(values, count, task_.value_depth, memory.values);
      Tile::add_block(memory, shape, count, has_masks);
    }
    finish(arguments.output, tile, split, memory);
  }

  void start(Address queries, const TilePlace& tile, const TileMemory& memory) const {
    std::array<float, ops::max_head_depth> query;
    for (size_t row = 0; row < tile.rows; ++row) {
      query_rows_.read(queries, line_of(tile, row) * task_.depth, task_.depth, query.data());
      for (size_t d = 0; d < task_.depth; ++d) memory.queries[Tile::place(row, d, shape_.depth)] = query[d];
    }
    std::fill_n(memory.sums, Tile::height * shape_.value_depth, 0.0F);
    std::fill_n(memory.peaks, Tile::height, -FLT_MAX);
    std::fill_n(memory.totals, Tile::height, 0.0F);
  }

  /// The mask's values where a row sees a key of the block, and -inf elsewhere.
  void fill_masks(Address mask, const TilePlace& tile, std::int64_t length, size_t first_key, size_t count,
                  float* masks) const {
    const std::array<size_t, 4>& strides = task_.mask_strides;
    std::array<float, block_keys> given{};
    for (size_t row = 0; row < tile.rows; ++row) {
      if (task_.mask_input != 0) {
        const size_t first = tile.batch * strides[0] + head_of(tile, row) * strides[1] +
                             query_of(tile, row) * strides[2] + first_key * strides[3];
        query_rows_.read(mask, first, strides[3] == 0 ? 1 : count, given.data());
      }
      const ops::KeyRange seen = task_.visible(query_of(tile, row), length);
      for (size_t j = 0; j < block_keys; ++j) {
        const auto key = static_cast<std::int64_t>(first_key + j);
        masks[Tile::place(row, j, block_keys)] =
            key >= seen.begin && key < seen.end ? given[j * strides[3]] : -HUGE_VALF;
      }
    }
  }

  [[nodiscard]] float* partial_of(const TilePlace& tile, size_t row, size_t split) const {
    return partials_[0] + ((tile.index * Tile::height + row) * splits_ + split) * partial_length();
  }

  void finish(Address output, const TilePlace& tile, size_t split, const TileMemory& memory) const {
    Partial own;
    for (size_t row = 0; row < tile.rows; ++row) {
      float* to = splits_ > 1 ? partial_of(tile, row, split) : own.data();
      for (size_t d = 0; d < task_.value_depth; ++d) to[d] = memory.sums[Tile::place(row, d, shape_.value_depth)];
      to[task_.value_depth] = memory.peaks[row];
      to[task_.value_depth + 1] = memory.totals[row];
      if (splits_ == 1) store_row(to, output, line_of(tile, row));
    }
  }

  void merge_splits(Address output, const TilePlace& tile) const {
    const size_t width = task_.value_depth;
    for (size_t row = 0; row < tile.rows; ++row) {
      float peak = -FLT_MAX;
      for (size_t split = 0; split < splits_; ++split) peak = std::max(peak, partial_of(tile, row, split)[width]);
      Partial merged{};
      for (size_t split = 0; split < splits_; ++split) {
        const float* partial = partial_of(tile, row, split);
        const Floats shrink = splat(std::exp(partial[width] - peak));
        // The peak is scaled with the rest, and is not read again.
        transform(
            partial_length(), merged.data(),
            [&](Floats sum, Floats v) OPSWEEP_INLINE { return hn::MulAdd(v, shrink, sum); }, merged.data(), partial);
      }
      store_row(merged.data(), output, line_of(tile, row));
    }
  }

  /// A total of 0 means that the row saw no key.
  void store_row(float* partial, Address output, size_t line) const {
    const float total = partial[task_.value_depth + 1];
    const Floats factor = splat(total == 0 ? 0.0F : 1 / total);
    transform(task_.value_depth, partial, [&](Floats sum) OPSWEEP_INLINE { return sum * factor; }, partial);
    query_rows_.write(partial, output, line * task_.value_depth, task_.value_depth);
  }

  ops::AttentionTask task_;
  FloatRows query_rows_;  ///< The mask and the output have the queries' type too.
  decltype(&widen_block<float>) widen_;
  AddInPlace add_in_place_;
  TileShape shape_;
  size_t tiles_per_head_;
  size_t tiles_;
  size_t splits_;
  Partition partition_;
  Scratch<float> memory_;
  Scratch<float> partials_;
};

template <class Tile>
Kernel build(const Problem& problem, const Host& host) {
  return [kernel = std::make_shared<AttentionKernel<Tile>>(problem, host)](const Arguments& arguments) {
    kernel->run(arguments);
  };
}

}  // namespace

Variants attention(const Problem& problem, const Host& host) {
  Variants variants{{"few_rows", [&] { return build<FewRows>(problem, host); }},
                    {"many_rows", [&] { return build<ManyRows>(problem, host); }}};
  if (ops::AttentionTask(problem).rows() > std::max(ManyRows::height / 2, FewRows::height))
    std::swap(variants[0], variants[1]);
  return variants;
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
