// The arithmetic of attention: a tile of rows takes in the keys a block at a time, by the online softmax.
//
// For each row it keeps the largest logit so far, its peak; the total of the weights exp(logit - peak); and the sum of
// the values times those weights. When a block raises the peak, the total and the sums shrink to match. So only one
// block's logits exist at a time. The arithmetic is float32, in scratch memory that the L1 cache holds.
//
//   FewRows   Lanes run along the depth. For decoding, where there are fewer rows than a vector has lanes.
//   ManyRows  Each lane is a row, so that the softmax needs nothing across lanes.
//
// Both have the same members, and say by `place` where row r keeps element i of a query, of the logits or of the sums.
#if defined(OPSWEEP_NEON_ATTENTION_TILES_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_ATTENTION_TILES_H
#undef OPSWEEP_NEON_ATTENTION_TILES_H
#else
#define OPSWEEP_NEON_ATTENTION_TILES_H
#endif

#include <array>
#include <cfloat>
#include <cmath>

#include "neon/activation_forms.h"
#include "neon/simd/multiply_add.h"
#include "neon/simd/simd.h"
#include "ops/attention.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

inline constexpr size_t block_keys = 32;

/// One thread's memory. Rows of keys, of values and of FewRows are padded with zeros to whole vectors.
struct TileMemory {
  float* queries;
  float* keys;    ///< [key][depth]
  float* values;  ///< [key][value_depth]
  float* logits;
  float* masks;  ///< Like the logits. -inf hides a key.
  float* sums;
  float* peaks;
  float* totals;
};

/// A block of keys or of values, in rows of whole vectors.
template <class T>
struct BlockRows {
  const T* first;
  size_t stride;

  [[nodiscard]] HWY_INLINE Floats at(size_t row, size_t column) const {
    // Narrower rows are the cache's own, and nothing else has prefetched its next block.
    if constexpr (sizeof(T) < sizeof(float))
      prefetch_cache_line(first + row * stride + column, block_keys * stride * sizeof(T));
    return load(first + row * stride + column);
  }
};

struct TileShape {
  size_t rows;   ///< In use.
  size_t depth;  ///< With `value_depth`, padded to whole vectors.
  size_t value_depth;
  float scale;
  float softcap;
};

/// From dot products to logits.
HWY_INLINE Floats logits_of(Floats dots, const TileShape& shape) {
  const Floats scaled = dots * splat(shape.scale);
  if (shape.softcap == 0) return scaled;
  return activate<Form::tanh>(scaled, splat(shape.softcap), hn::Zero(df), splat(2 * log2_e / shape.softcap));
}

/// A hidden key is replaced, not added to, so that nothing in it can make a NaN.
HWY_INLINE Floats masked(Floats logits, Floats mask) {
  return hn::IfThenElse(mask == splat(-HUGE_VALF), mask, logits + mask);
}

/// A peak starts at -FLT_MAX and not at -inf, so that the difference is never inf - inf.
HWY_INLINE Floats weight_under(Floats logit, Floats peak) { return exp2((logit - peak) * splat(log2_e)); }

/// c[m][v] += the sum over k of a[m][k] * b[k][v], for `Height` values of m and `Vectors` vectors v.
template <class T>
struct SmallProduct {
  const float* a;
  size_t a_step_m;
  size_t a_step_k;
  BlockRows<T> b;
  size_t width;  ///< Of a row of c.
  size_t count;  ///< Of k.
  float* c;

  /// `start(m, v, c)` gives the value that each sum starts from.
  template <size_t Height, size_t Vectors, class Start>
  HWY_INLINE void add(size_t m, size_t column, Start start) const {
    Floats sums[Height][Vectors];
    OPSWEEP_UNROLL for (size_t i = 0; i < Height; ++i) {
      OPSWEEP_UNROLL for (size_t v = 0; v < Vectors; ++v) sums[i][v] =
          start(m + i, v, load(c + (m + i) * width + column + v * lanes));
    }
    for (size_t k = 0; k < count; ++k) {
      Floats row[Vectors];
      OPSWEEP_UNROLL for (size_t v = 0; v < Vectors; ++v) row[v] = b.at(k, column + v * lanes);
      OPSWEEP_UNROLL for (size_t i = 0; i < Height; ++i) {
        const Floats factor = splat(a[(m + i) * a_step_m + k * a_step_k]);
        OPSWEEP_UNROLL for (size_t v = 0; v < Vectors; ++v) sums[i][v] = hn::MulAdd(factor, row[v], sums[i][v]);
      }
    }
    OPSWEEP_UNROLL for (size_t i = 0; i < Height; ++i) {
      OPSWEEP_UNROLL for (size_t v = 0; v < Vectors; ++v) store(sums[i][v], c + (m + i) * width + column + v * lanes);
    }
  }
};

struct FewRows {
  static constexpr size_t height = 8;
  static constexpr size_t place(size_t row, size_t i, size_t length) { return row * length + i; }

  /// The keys from `count` on are hidden by the masks, or else there are none.
  static void add_block(const TileMemory& memory, const TileShape& shape, size_t count, bool has_masks) {
    add_rows<float>(memory, shape, count, has_masks, {memory.keys, shape.depth}, {memory.values, shape.value_depth});
  }

  /// The same for a block that may be anywhere. It reads the keys up to a multiple of `lanes`.
  template <class T>
  static void add_rows(const TileMemory& memory, const TileShape& shape, size_t count, bool has_masks,
                       BlockRows<T> keys, BlockRows<T> values) {
    std::array<float, height + 1> shrinks{};
    for (size_t row = 0; row < shape.rows; ++row) {
      float* logits = memory.logits + row * block_keys;
      Floats largest = splat(memory.peaks[row]);
      for (size_t key = 0; key < count; key += lanes) {
        Floats own = logits_of(dots(memory.queries + row * shape.depth,
                                    BlockRows<T>{keys.first + key * keys.stride, keys.stride}, shape.depth),
                               shape);
        if (has_masks) own = masked(own, load(memory.masks + row * block_keys + key));
        store(own, logits + key);
        largest = hn::Max(largest, own);
      }
      const Floats peak = hn::MaxOfLanes(df, largest);
      Floats total = hn::Zero(df);
      for (size_t key = 0; key < count; key += lanes) {
        const Floats weights = weight_under(load(logits + key), peak);
        store(weights, logits + key);
        total += weights;
      }
      shrinks[row] = hn::GetLane(weight_under(splat(memory.peaks[row]), peak));
      memory.totals[row] = memory.totals[row] * shrinks[row] + sum_of_lanes(total);
      memory.peaks[row] = hn::GetLane(peak);
    }
    const SmallProduct<T> product{memory.logits, block_keys, 1, values, shape.value_depth, count, memory.sums};
    const auto shrunk = [&](size_t row, size_t /*v*/, Floats sum) OPSWEEP_INLINE { return sum * splat(shrinks[row]); };
    // Two rows of four vectors are enough sums to hide an addition's latency. A spare row is never read.
    for (size_t row = 0; row < shape.rows; row += 2) {
      size_t column = 0;
      for (; column + quad <= shape.value_depth; column += quad) product.template add<2, 4>(row, column, shrunk);
      for (; column < shape.value_depth; column += lanes) product.template add<2, 1>(row, column, shrunk);
    }
  }

 private:
  /// Lane j is the dot product of the query with key j.
  template <class T>
  static HWY_INLINE Floats dots(const float* query, BlockRows<T> keys, size_t depth) {
    std::array<Floats, lanes> sums;
    OPSWEEP_UNROLL for (size_t j = 0; j < lanes; ++j) sums[j] = hn::Zero(df);
    for (size_t d = 0; d < depth; d += lanes) {
      const Floats q = load(query + d);
      OPSWEEP_UNROLL for (size_t j = 0; j < lanes; ++j) sums[j] = hn::MulAdd(q, keys.at(j, d), sums[j]);
    }
    return merge_each(sums, [](Floats low, Floats high) OPSWEEP_INLINE {
      return hn::ConcatEven(df, high, low) + hn::ConcatOdd(df, high, low);
    });
  }
};

struct ManyRows {
  static constexpr size_t height = tile_vectors * lanes;
  static constexpr size_t place(size_t row, size_t i, size_t /*length*/) { return i * height + row; }

  static void add_block(const TileMemory& memory, const TileShape& shape, size_t count, bool has_masks) {
    const SmallProduct<float> keys_by_queries{memory.keys, shape.depth,  1, {memory.queries, height}, height,
                                              shape.depth, memory.logits};
    for (size_t key = 0; key < count; key += 4)
      keys_by_queries.add<4, tile_vectors>(key, 0, [](size_t, size_t, Floats) OPSWEEP_INLINE { return hn::Zero(df); });
    Floats shrinks[tile_vectors];
    for (size_t v = 0; v < tile_vectors; ++v) shrinks[v] = weigh(memory, shape, v * lanes, count, has_masks);
    const SmallProduct<float> values_by_weights{memory.values, 1,     shape.value_depth, {memory.logits, height},
                                                height,        count, memory.sums};
    for (size_t d = 0; d < shape.value_depth; d += 4)
      values_by_weights.add<4, tile_vectors>(
          d, 0, [&](size_t /*d*/, size_t v, Floats sum) OPSWEEP_INLINE { return sum * shrinks[v]; });
  }

 private:
  /// Turns the dot products of a vector of rows into weights. Gives what their earlier sums shrink by.
  static HWY_INLINE Floats weigh(const TileMemory& memory, const TileShape& shape, size_t row, size_t count,
                                 bool has_masks) {
    const Floats old_peak = load(memory.peaks + row);
    Floats peak = old_peak;
    for (size_t at = row; at < count * height; at += height) {
      Floats own = logits_of(load(memory.logits + at), shape);
      if (has_masks) own = masked(own, load(memory.masks + at));
      store(own, memory.logits + at);
      peak = hn::Max(peak, own);
    }
    Floats total = hn::Zero(df);
    for (size_t at = row; at < count * height; at += height) {
      const Floats weights = weight_under(load(memory.logits + at), peak);
      store(weights, memory.logits + at);
      total += weights;
    }
    const Floats shrink = weight_under(old_peak, peak);
    store(hn::MulAdd(load(memory.totals + row), shrink, total), memory.totals + row);
    store(peak, memory.peaks + row);
    return shrink;
  }
};

}  // namespace
}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
