// The most arithmetic that the processor can do: loops of its best multiply-add for a type, on registers alone.
#include <algorithm>
#include <chrono>

#include "neon/host.h"
#include "neon/partition.h"
#include "neon/processor.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/peak.cpp"
#include <hwy/foreach_target.h>

#include "neon/simd/code_dot.h"
#if HWY_ARCH_X86
#include "neon/simd/amx.h"
#else
#include "neon/simd/arm_matrices.h"
#endif

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

constexpr size_t rounds = 20'000;

/// Each loop gives the multiply-adds that it did.
using Loop = size_t (*)();

/// Keeps the compiler from knowing the value, and from dropping the work that made it.
template <class V>
HWY_INLINE void hide(V& v) {
#if HWY_ARCH_X86
  asm volatile("" : "+v"(v.raw));
#else
  asm volatile("" : "+w"(v.raw));
#endif
}

/// `add(sum, factor)` adds `terms` products to each lane.
template <class V, size_t Sums = tile_height * tile_vectors, class Add>
HWY_INLINE size_t repeat(size_t terms, Add add) {
  V sums[Sums];
  V factor = hn::Zero(hn::DFromV<V>());
  for (V& sum : sums) sum = factor;
  for (size_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 24
    for (V& sum : sums) {
      hide(factor);
      sum = add(sum, factor);
    }
  }
#pragma GCC unroll 24
  for (V& sum : sums) hide(sum);
  return rounds * Sums * lanes * terms;
}

size_t floats() {
  return repeat<Floats>(1, [](Floats sum, Floats v) OPSWEEP_INLINE { return hn::MulAdd(v, v, sum); });
}

/// Small codes, since without dot products those are the quickest.
template <bool Native>
size_t codes() {
  return repeat<Ints, Native ? 12 : 4>(16, [](Ints sum, Ints v) OPSWEEP_INLINE {
    static constexpr int32_t x[4]{1, 2, 3, 4};
    const Ints words[4]{v, v, v, v};
    return CodeDot<15, Native>::accumulate(sum, words, x);
  });
}

#if HWY_ARCH_X86
template <class Factor>
size_t matrices() {
  using Tiles = AmxTiles<64>;
  Tiles::configure();
  for (size_t round = 0; round < rounds / 4; ++round) {
    Tiles::add_product<Factor, 0, 4, 6>();
    Tiles::add_product<Factor, 1, 4, 7>();
    Tiles::add_product<Factor, 2, 5, 6>();
    Tiles::add_product<Factor, 3, 5, 7>();
  }
  Tiles::release();
  return rounds * amx_rows * lanes * 64 / sizeof(Factor);
}

Loop matrix_loop(bool of_codes) {
  if (!may_have_amx || !has_amx()) return nullptr;
  return of_codes ? matrices<int8_t> : matrices<BrainFloat>;
}
#else
template <class Form>
size_t matrices() {
  using Sums = VectorOf<typename Form::Lane>;
  return repeat<Sums>(8 / sizeof(typename Form::Element), [](Sums sum, Sums v) OPSWEEP_INLINE {
    return Form::accumulate(sum, hn::BitCast(db, v), hn::BitCast(db, v));
  });
}

Loop matrix_loop(bool of_codes) {
  if (of_codes) return has_byte_matrices() ? matrices<ByteMatrixForm> : nullptr;
  return has_bf16_matrices() ? matrices<BrainFloatMatrixForm> : nullptr;
}
#endif

Loop loop_for(DataType factors) {
  const bool of_codes = is_quantized(factors);
  if (const Loop loop = of_codes || factors == DataType::bf16 ? matrix_loop(of_codes) : nullptr) return loop;
  if (!of_codes) return floats;
  if (has_byte_dot()) return codes<may_have_byte_dot>;
  return codes<!may_lack_byte_dot>;
}

}  // namespace

double peak_rate(DataType factors, const Host& host) {
  using Clock = std::chrono::steady_clock;
  const Loop loop = loop_for(factors);
  const Partition threads(host, host.threads, rounds);
  const auto operations = static_cast<double>(2 * loop() * threads.parts());
  // The best of many, since wide units take time to wake, and a neighbour may come and go.
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (const Clock::time_point end = Clock::now() + std::chrono::milliseconds(30); Clock::now() < end;) {
    const Clock::time_point start = Clock::now();
    threads.run([&](size_t /*begin*/, size_t /*end*/, size_t /*part*/) { loop(); });
    best = std::min<std::chrono::duration<double>>(best, Clock::now() - start);
  }
  return operations / best.count();
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
