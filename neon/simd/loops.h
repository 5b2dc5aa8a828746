// Loops over arrays of any length. They handle the tail as partial vectors, so that it goes through the same arithmetic
// as the rest, and an element's result does not depend on where it lies.
#if defined(OPSWEEP_NEON_SIMD_LOOPS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SIMD_LOOPS_H
#undef OPSWEEP_NEON_SIMD_LOOPS_H
#else
#define OPSWEEP_NEON_SIMD_LOOPS_H
#endif

#include <algorithm>
#include <array>
#include <utility>

#include "neon/cache.h"
#include "neon/simd/memory.h"
#include "neon/simd/primitives.h"
#include "neon/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

/// Calls `whole(i)` for each whole quad of `count` elements, then `tail(i, n)` for each vector of the tail.
/// `i` is the index of the first element, and `n` is 1 to `lanes`.
template <class Whole, class Tail>
HWY_INLINE void for_quads(size_t count, Whole whole, Tail tail) {
  size_t i = 0;
  for (; i + quad <= count; i += quad) whole(i);
#pragma GCC unroll 1
  for (; i < count; i += lanes) tail(i, std::min(lanes, count - i));
}

/// Calls `fn` four times: on the first vector of every argument, then on the second, and so on.
template <class Fn, class... Vs>
HWY_INLINE auto apply_to_each(Fn fn, const Four<Vs>&... in) {
  return Four<decltype(fn(in.a...))>{fn(in.a...), fn(in.b...), fn(in.c...), fn(in.d...)};
}

/// Where a loop writes, and whether it may use non-temporal stores.
template <class T>
struct Sink {
  T* data;
  bool non_temporal = false;
};

/// out[i] = fn(in[i]...), where `fn` takes and returns vectors as memory.h converts them. `out` may be one of `in`.
template <class Out, class Fn, class... In>
HWY_INLINE void transform(size_t count, Sink<Out> out, Fn fn, const In*... in) {
  // Non-temporal stores need alignment. With them the loop runs twice: over the head, which is the elements before
  // the first cache line, with ordinary stores; and then over the rest.
  const bool non_temporal = has_non_temporal_stores && out.non_temporal && count >= 4 * quad;
  const size_t head = non_temporal ? bytes_to_cache_line(out.data) / sizeof(Out) : 0;
  size_t end = head > 0 ? head : count;
  for (size_t begin = 0; begin < count; begin = std::exchange(end, count)) {
    for_quads(
        end - begin,
        [&](size_t i) OPSWEEP_INLINE {
          store_quad(apply_to_each(fn, load_quad(in + begin + i)...), out.data + begin + i,
                     non_temporal && end == count);
        },
        [&](size_t i, size_t n) OPSWEEP_INLINE { store(fn(load(in + begin + i, n)...), out.data + begin + i, n); });
  }
}

template <class Out, class Fn, class... In>
HWY_INLINE void transform(size_t count, Out* out, Fn fn, const In*... in) {
  transform(count, Sink<Out>{out}, fn, in...);
}

/// Reduces `count` elements to one vector, whose lanes the caller must still merge. `accumulate` must be commutative
/// and associative, as a maximum is, since it also merges the four accumulators. Spare lanes count as `identity`.
template <class T, class Accumulate>
HWY_INLINE VectorOf<T> accumulate_lanes(size_t count, const T* in, VectorOf<T> identity, Accumulate accumulate) {
  Four<VectorOf<T>> accumulators{identity, identity, identity, identity};
  for_quads(
      count,
      [&](size_t i) OPSWEEP_INLINE { accumulators = apply_to_each(accumulate, accumulators, load_quad(in + i)); },
      [&](size_t i, size_t n)
          OPSWEEP_INLINE { accumulators.a = accumulate(accumulators.a, first_lanes(load(in + i, n), n, identity)); });
  return accumulate(accumulate(accumulators.a, accumulators.b), accumulate(accumulators.c, accumulators.d));
}

/// Reduces `lanes` vectors at once: lane i of the result merges all the lanes of `vectors[i]`. That takes lanes - 1
/// merges, where reducing each vector alone would take log2(lanes) for each. It overwrites `vectors`. `merge_pairs(low,
/// high)` merges each even lane with the next, and returns those of `low` followed by those of `high`.
template <class V, class MergePairs>
HWY_INLINE V merge_each(std::array<V, lanes>& vectors, MergePairs merge_pairs) {
#pragma GCC unroll 4
  for (size_t count = lanes / 2; count > 0; count /= 2) {
#pragma GCC unroll 8
    for (size_t i = 0; i < count; ++i) vectors[i] = merge_pairs(vectors[2 * i], vectors[2 * i + 1]);
  }
  return vectors[0];
}

/// The bytes that an interleaved loop reads from one range before it turns to the next.
inline constexpr size_t interleaved_turn_bytes = 256;

/// Calls `run(begin, end)` so as to cover `count` elements: just once, unless `interleaved`.
///
/// A hardware prefetcher runs only so far ahead of each sequential reader, which limits one core's bandwidth. So
/// `interleaved` cuts the elements into `Ranges` equal ranges, and takes `Turn` elements from each in rotation.
/// The last call has whatever is left over, which may be nothing.
template <size_t Ranges, size_t Turn, class Run>
HWY_INLINE void for_each_range(size_t count, bool interleaved, Run run) {
  const size_t whole_turns = count / (Ranges * Turn);
  // An odd number of turns keeps the ranges from mapping to the same cache sets.
  const size_t turns_per_range = interleaved && whole_turns > 0 ? (whole_turns - 1) | 1U : 0;
  for (size_t turn = 0; turn <= Ranges * turns_per_range; ++turn) {
    const bool leftover = turn == Ranges * turns_per_range;
    const size_t begin = (leftover ? turn : turn % Ranges * turns_per_range + turn / Ranges) * Turn;
    run(begin, leftover ? count : begin + Turn);
  }
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
