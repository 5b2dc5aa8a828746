// rope. The cosines and sines of a few tokens are worked out once, and then serve every head.
#include "ops/rope.h"

#include <algorithm>
#include <cstring>

#include "core/device.h"
#include "core/problem.h"
#include "neon/host.h"
#include "neon/partition.h"
#include "neon/scratch.h"
#include "neon/storage.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/rope.cpp"
#include <hwy/foreach_target.h>

#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

/// So many neighbouring tokens make a head's rows long enough for the prefetcher, and their angles still fit in L1.
constexpr size_t tokens_together = 16;

/// The cosines and sines of phases in units of 2^-32 of a circle, within 2e-7.
HWY_INLINE void store_cos_and_sin(Ints phase, float* cos, float* sin) {
  // The nearest quarter turn leaves an angle within pi/4, where five terms of each Taylor series are enough.
  const Ints quarters = hn::ShiftRight<30>(phase + splat(1 << 29));
  const Floats angle = to_float(phase - hn::ShiftLeft<30>(quarters)) * splat(6.2831853F * 0x1p-32F);
  const Floats square = angle * angle;
  const Floats c = polynomial(square, 1.0F, -1.0F / 2, 1.0F / 24, -1.0F / 720, 1.0F / 40320);
  const Floats s = angle * polynomial(square, 1.0F, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880);
  // An odd quarter swaps the two. The sine is negative in quarters 2 and 3, and the cosine in 1 and 2.
  const auto swapped = hn::RebindMask(df, hn::TestBit(quarters, splat(1)));
  const auto sign_of = [](Ints quarter)
                           OPSWEEP_INLINE { return hn::BitCast(df, hn::ShiftLeft<30>(quarter & splat(2))); };
  store(hn::IfThenElse(swapped, s, c) ^ sign_of(quarters + splat(1)), cos);
  store(hn::IfThenElse(swapped, c, s) ^ sign_of(quarters), sin);
}

template <class T>
class RopeKernel {
 public:
  RopeKernel(const Problem& problem, const Host& host)
      : task_(problem),
        runs_per_batch_(ceil_div(task_.tokens, tokens_together)),
        partition_(host, task_.batches * runs_per_batch_,
                   std::min(task_.tokens, tokens_together) * task_.heads * task_.depth),
        row_(round_up(2 * task_.pairs, lanes)),
        factors_(partition_.parts(), 2 * row_ * tokens_together),
        phases_(partition_.parts(), task_.pairs) {}

  void operator()(const Arguments& arguments) const {
    partition_.run([&](size_t begin, size_t end, size_t part) {
      for (size_t run = begin; run < end; ++run)
        turn_tokens(arguments, run / runs_per_batch_, run % runs_per_batch_ * tokens_together, part);
    });
  }

 private:
  void turn_tokens(const Arguments& arguments, size_t batch, size_t first, size_t part) const {
    const size_t count = std::min(tokens_together, task_.tokens - first);
    const int32_t* positions = arguments.inputs[1].host<const int32_t>() + batch * task_.tokens + first;
    const auto cos_of = [&](size_t token) { return factors_[part] + 2 * row_ * token; };
    for (size_t token = 0; token < count; ++token)
      find_factors(arguments, positions[token], cos_of(token), cos_of(token) + row_, phases_[part]);
    for (size_t head = 0; head < task_.heads; ++head) {
      for (size_t token = 0; token < count; ++token) {
        const size_t start = ((batch * task_.heads + head) * task_.tokens + first + token) * task_.depth;
        turn_row(arguments.inputs[0].host<const T>() + start, cos_of(token), cos_of(token) + row_,
                 arguments.output.host<T>() + start);
      }
    }
  }

  /// For interleaved pairs each value is then doubled, and the first sine of each two is negated.
  void find_factors(const Arguments& arguments, std::int64_t position, float* cos, float* sin, int32_t* phases) const {
    const size_t pairs = task_.pairs;
    const auto row = static_cast<size_t>(position);
    if (task_.table_rows == 0) {
      for (size_t m = 0; m < pairs; ++m) phases[m] = static_cast<int32_t>(row * task_.turns[m] >> 32U);
      for (size_t m = 0; m < pairs; m += lanes) store_cos_and_sin(load(phases + m), cos + m, sin + m);
    } else if (row < task_.table_rows) {
      std::copy_n(arguments.inputs[2].host<const float>() + row * pairs, pairs, cos);
      std::copy_n(arguments.inputs[3].host<const float>() + row * pairs, pairs, sin);
    } else {
      std::fill_n(cos, 2 * row_, 0.0F);
    }
    for (size_t m = task_.interleaved ? pairs : 0; m-- > 0;) {
      cos[2 * m + 1] = cos[2 * m] = cos[m];
      sin[2 * m + 1] = sin[m];
      sin[2 * m] = -sin[m];
    }
  }

  void turn_row(const T* x, const float* cos, const float* sin, T* y) const {
    const size_t pairs = task_.pairs;
    if (task_.interleaved) {
      transform(
          2 * pairs, y,
          [](Floats v, Floats c, Floats s) OPSWEEP_INLINE { return hn::MulAdd(hn::Shuffle2301(v), s, v * c); }, x, cos,
          sin);
    } else {
      const auto turn = [&](size_t m, auto... count) OPSWEEP_INLINE {
        const Floats a = load(x + m, count...);
        const Floats b = load(x + pairs + m, count...);
        store(hn::NegMulAdd(b, load(sin + m), a * load(cos + m)), y + m, count...);
        store(hn::MulAdd(a, load(sin + m), b * load(cos + m)), y + pairs + m, count...);
      };
      size_t m = 0;
      for (; m + lanes <= pairs; m += lanes) turn(m);
      if (m < pairs) turn(m, pairs - m);
    }
    if (task_.depth > 2 * pairs) std::memcpy(y + 2 * pairs, x + 2 * pairs, (task_.depth - 2 * pairs) * sizeof(T));
  }

  ops::RopeTask task_;
  size_t runs_per_batch_;
  Partition partition_;
  size_t row_;  ///< The room for one token's cosines, and for its sines.
  Scratch<float> factors_;
  Scratch<int32_t> phases_;
};

}  // namespace

Variants rope(const Problem& problem, const Host& host) {
  return {{"vectors", [&] {
             return with_float_storage(problem.output.dtype,
                                       [&]<class T>() -> Kernel { return RopeKernel<T>(problem, host); });
           }}};
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
