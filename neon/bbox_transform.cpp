// bbox_transform: moves and resizes boxes by predicted deltas.
//
// A box is four corner coordinates (x1 y1 x2 y2). It has four deltas (dx dy dw dh) for each class, and gives a box for
// each. The kernel works in chunks: it first repeats each box once for each class, so that corners, deltas and outputs
// are flat arrays with the same layout, and then runs one vector loop over them.
#include "ops/bbox_transform.h"

#include <opsweep/tensor_info.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "core/device.h"
#include "core/problem.h"
#include "neon/cache.h"
#include "neon/host.h"
#include "neon/partition.h"
#include "neon/scratch.h"
#include "neon/storage.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/bbox_transform.cpp"
#include <hwy/foreach_target.h>

#include "neon/simd/codes.h"
#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

/// In each group of four lanes, turns (a b c d) and (e f g h) into (a b e f) and (c d g h). It is its own inverse.
/// That separates two vectors of boxes into low and high corners, or deltas into shifts and growths.
HWY_INLINE std::pair<Floats, Floats> regroup(Floats first, Floats second) {
  const hn::ScalableTag<std::uint64_t> pairs;
  return {hn::BitCast(df, hn::InterleaveLower(pairs, hn::BitCast(pairs, first), hn::BitCast(pairs, second))),
          hn::BitCast(df, hn::InterleaveUpper(pairs, hn::BitCast(pairs, first), hn::BitCast(pairs, second)))};
}

/// (x y x y ...), to match the lanes after `regroup`.
HWY_INLINE Floats x_and_y(const std::array<float, 2>& pair) { return hn::OddEven(splat(pair[1]), splat(pair[0])); }

template <class Box, class Delta>
class BoxTransformer {
 public:
  BoxTransformer(const Problem& problem, const Host& host)
      : task_(problem),
        columns_(static_cast<size_t>(problem.output.shape[1])),
        exceeds_cache_(problem.inputs[1].bytes() + problem.output.bytes() > host.cache_bytes),
        // Each output reads two elements: a corner and a delta.
        partition_(host, problem.output.elements(), 2, chunk_length),
        corners_(partition_.parts(), chunk_length) {}

  void operator()(const Arguments& arguments) const {
    Box* y = arguments.output.host<Box>();
    const bool non_temporal = exceeds_cache_ && starts_cache_line(y);
    partition_.run([&](size_t begin, size_t end, size_t part) {
      for (size_t i = begin; i < end; i += chunk_length) {
        const size_t count = std::min(chunk_length, end - i);
        repeat_boxes(arguments.inputs[0].host<const Box>(), i, count, corners_[part]);
        transform_chunk(task_, corners_[part], arguments.inputs[1].host<const Delta>() + i, {y + i, non_temporal},
                        count);
      }
    });
  }

 private:
  /// In elements: whole quads on every target, and few enough that the repeated corners stay in the L1 cache.
  static constexpr size_t chunk_length = 512;
  static constexpr bool quantized = std::is_integral_v<Box>;

  /// Writes the corner that belongs to each of `count` deltas, from delta `first` on. Both are multiples of 4.
  /// A store may run past its box's end; the next box overwrites that, or it lands in the scratch's spare room.
  void repeat_boxes(const Box* boxes, size_t first, size_t count, float* corners) const {
    const size_t columns = columns_;
    if (columns == 4) {
      transform(count, corners, [](VectorOf<Box> v) OPSWEEP_INLINE { return to_float(v); }, boxes + first);
      return;
    }
    const auto repeat_first_four = hn::IndicesFromVec(df, hn::Iota(di, 0) & splat(3));
    boxes += first / columns * 4;
    for (size_t begin = 0, end = columns - first % columns; begin < count; begin = end, end += columns, boxes += 4) {
      const Floats box = hn::TableLookupLanes(to_float(load(boxes, 4)), repeat_first_four);
      for (size_t i = begin; i < std::min(end, count); i += lanes) store(box, corners + i);
    }
  }

  /// `task` is a copy, so that the compiler knows that no store changes it.
  static void transform_chunk(ops::BoxTask task, const float* corners, const Delta* deltas, Sink<Box> y, size_t count) {
    const Floats shift_factor = x_and_y(task.shift_factor);
    const Floats growth_factor = x_and_y(task.growth_factor);
    const Floats limit = x_and_y(task.limit);
    const auto centred = [&](VectorOf<Delta> v) OPSWEEP_INLINE {
      return quantized ? to_float(v) - splat(task.delta_offset) : to_float(v);
    };
    const auto clamped = [&](Floats corner) OPSWEEP_INLINE {
      const Floats scaled = corner * splat(task.out_factor);
      // An overflow can give NaN, which has no code. The comparison turns it into 0.
      const Floats positive =
          quantized ? hn::IfThenElseZero(scaled > hn::Zero(df), scaled) : at_least(scaled, hn::Zero(df));
      return at_most(positive, limit);
    };
    const auto transform_pair = [&](Floats box_a, Floats box_b, Floats delta_a, Floats delta_b) OPSWEEP_INLINE {
      const auto [low, high] = regroup(box_a, box_b);
      const auto [shift, growth] = regroup(delta_a, delta_b);
      const Floats size = high - low + splat(task.pixel);
      const Floats half = size * splat(0.5F);
      const Floats centre = hn::MulAdd(shift * shift_factor, size, low + half);
      const Floats new_half = exp2(at_most(growth * growth_factor, splat(task.largest_growth))) * half;
      return regroup(clamped(centre - new_half), clamped(centre + new_half - splat(task.correction)));
    };
    const auto stored = [](Floats v) OPSWEEP_INLINE { return round_if_code<Box>(v); };
    for_quads(
        count,
        [&](size_t i) OPSWEEP_INLINE {
          prefetch_quad(deltas + i, prefetch_bytes);
          const Four<Floats> box = load_quad(corners + i);
          const Four<Floats> delta = apply_to_each(centred, load_quad(deltas + i));
          const auto [a, b] = transform_pair(box.a, box.b, delta.a, delta.b);
          const auto [c, d] = transform_pair(box.c, box.d, delta.c, delta.d);
          store_quad(apply_to_each(stored, Four<Floats>{a, b, c, d}), y.data + i, y.non_temporal);
        },
        [&](size_t i, size_t n) OPSWEEP_INLINE {
          const Floats box = load(corners + i);
          const Floats delta = centred(load(deltas + i, n));
          store(stored(transform_pair(box, box, delta, delta).first), y.data + i, n);
        });
  }

  ops::BoxTask task_;
  size_t columns_;  ///< The deltas of one box: four for each class.
  bool exceeds_cache_;
  Partition partition_;
  Scratch<float> corners_;
};

}  // namespace

Variants bbox_transform(const Problem& problem, const Host& host) {
  const auto build = [&] {
    using enum DataType;
    return with_storage<f32, f16, bf16, qasymm16>(problem.output.dtype, [&]<class Box>() -> Kernel {
      constexpr bool quantized = std::is_same_v<Box, uint16_t>;
      require_supported(problem.inputs[1].dtype, {quantized ? qasymm8 : problem.output.dtype});
      return BoxTransformer<Box, std::conditional_t<quantized, uint8_t, Box>>(problem, host);
    });
  };
  return {{"flat", build}};
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
