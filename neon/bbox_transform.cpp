// bbox_transform: a run of boxes is laid out as its deltas are, and both are then read as flat arrays.
#include "ops/bbox_transform.h"

#include "neon/host.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/bbox_transform.cpp"
#include <hwy/foreach_target.h>

#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

/// From fours (a b c d) and (e f g h): (a b e f) and (c d g h). Doing it twice undoes it.
HWY_INLINE std::pair<Floats, Floats> regroup(Floats first, Floats second) {
  const hn::ScalableTag<std::uint64_t> pairs;
  return {hn::BitCast(df, hn::InterleaveLower(pairs, hn::BitCast(pairs, first), hn::BitCast(pairs, second))),
          hn::BitCast(df, hn::InterleaveUpper(pairs, hn::BitCast(pairs, first), hn::BitCast(pairs, second)))};
}

HWY_INLINE Floats x_and_y(const std::array<float, 2>& pair) { return hn::OddEven(splat(pair[1]), splat(pair[0])); }

template <class Box, class Delta>
class BoxTransformer {
 public:
  BoxTransformer(const Problem& problem, const Host& host)
      : task_(problem),
        columns_(static_cast<size_t>(problem.output.shape[1])),
        streams_(problem.inputs[1].bytes() + problem.output.bytes() > host.cache_bytes),
        partition_(host, problem.output.elements(), 2, run_length),
        corners_(partition_.parts(), run_length) {}

  void operator()(const Arguments& arguments) const {
    Box* y = arguments.output.host<Box>();
    const bool stream = streams_ && reinterpret_cast<std::uintptr_t>(y) % 64 == 0;
    partition_.run([&](size_t begin, size_t end, size_t part) {
      for (size_t i = begin; i < end; i += run_length) {
        const size_t count = std::min(run_length, end - i);
        repeat_boxes(arguments.inputs[0].host<const Box>(), i, count, corners_[part]);
        transform_run(task_, corners_[part], arguments.inputs[1].host<const Delta>() + i, {y + i, stream}, count);
      }
    });
  }

 private:
  static constexpr size_t run_length = 512;
  static constexpr bool codes = std::is_integral_v<Box>;

  /// Gives `count` deltas, from the one at `first` on, the corner that each belongs to.
  void repeat_boxes(const Box* boxes, size_t first, size_t count, float* corners) const {
    const size_t columns = columns_;
    if (columns == 4) {
      transform(count, corners, [](VectorOf<Box> v) OPSWEEP_INLINE { return to_float(v); }, boxes + first);
      return;
    }
    const auto every_four = hn::IndicesFromVec(df, hn::Iota(di, 0) & splat(3));
    boxes += first / columns * 4;
    for (size_t begin = 0, end = columns - first % columns; begin < count; begin = end, end += columns, boxes += 4) {
      const Floats box = hn::TableLookupLanes(to_float(load(boxes, 4)), every_four);
      for (size_t i = begin; i < std::min(end, count); i += lanes) store(box, corners + i);
    }
  }

  static void transform_run(ops::BoxTask t, const float* corners, const Delta* deltas, Sink<Box> y, size_t count) {
    const Floats shift_factor = x_and_y(t.shift_factor);
    const Floats growth_factor = x_and_y(t.growth_factor);
    const Floats limit = x_and_y(t.limit);
    const auto real = [&](VectorOf<Delta> v)
                          OPSWEEP_INLINE { return codes ? to_float(v) - splat(t.delta_offset) : to_float(v); };
    const auto clamped = [&](Floats corner) OPSWEEP_INLINE {
      const Floats scaled = corner * splat(t.out_factor);
      // A code has no NaN, which an overflow may give.
      const Floats positive =
          codes ? hn::IfThenElseZero(scaled > hn::Zero(df), scaled) : at_least(scaled, hn::Zero(df));
      return at_most(positive, limit);
    };
    const auto two_vectors = [&](Floats box_a, Floats box_b, Floats delta_a, Floats delta_b) OPSWEEP_INLINE {
      const auto [low, high] = regroup(box_a, box_b);
      const auto [shift, growth] = regroup(delta_a, delta_b);
      const Floats size = high - low + splat(t.pixel);
      const Floats half = size * splat(0.5F);
      const Floats centre = hn::MulAdd(shift * shift_factor, size, low + half);
      const Floats reach = exp2(at_most(growth * growth_factor, splat(t.largest_growth))) * half;
      return regroup(clamped(centre - reach), clamped(centre + reach - splat(t.correction)));
    };
    const auto stored = [](Floats v) OPSWEEP_INLINE {
      if constexpr (codes) {
        return round_to_int(v);
      } else {
        return v;
      }
    };
    for_blocks(
        count,
        [&](size_t i) OPSWEEP_INLINE {
          prefetch_block(deltas + i, 2048);
          const Four<Floats> box = load_block(corners + i);
          const Four<Floats> delta = apply_to_each(real, load_block(deltas + i));
          const auto [a, b] = two_vectors(box.a, box.b, delta.a, delta.b);
          const auto [c, d] = two_vectors(box.c, box.d, delta.c, delta.d);
          store_block(apply_to_each(stored, Four<Floats>{a, b, c, d}), y.data + i, y.stream);
        },
        [&](size_t i, size_t n) OPSWEEP_INLINE {
          const Floats box = load(corners + i);
          const Floats delta = real(load(deltas + i, n));
          store(stored(two_vectors(box, box, delta, delta).first), y.data + i, n);
        });
  }

  ops::BoxTask task_;
  size_t columns_;
  bool streams_;
  Partition partition_;
  Scratch<float> corners_;
};

}  // namespace

Variants bbox_transform(const Problem& problem, const Host& host) {
  const auto build = [&] {
    using enum DataType;
    return with_storage<f32, f16, qasymm16>(problem.output.dtype, [&]<class Box>() -> Kernel {
      return BoxTransformer<Box, std::conditional_t<std::is_integral_v<Box>, uint8_t, Box>>(problem, host);
    });
  };
  return {{"flat", build}};
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
