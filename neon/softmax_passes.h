// What the loops of softmax share. Each line takes three passes:
//
//   1. Find its maximum.
//   2. Compute each element's term, store it, and sum the terms' weights.
//   3. Turn each term into an output.
//
// softmax_forms.h says what terms and weights are.
#if defined(OPSWEEP_NEON_SOFTMAX_PASSES_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SOFTMAX_PASSES_H
#undef OPSWEEP_NEON_SOFTMAX_PASSES_H
#else
#define OPSWEEP_NEON_SOFTMAX_PASSES_H
#endif

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "neon/simd/simd.h"
#include "ops/softmax.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

/// The most terms that a thread stores between passes 2 and 3: 512 KiB. Beyond that, computing them twice is faster
/// than fetching them back.
inline constexpr size_t max_stored_terms = 1U << 17U;

/// An input element as it is computed on: float, or int32 for codes.
template <class T>
using Logit = hn::TFromV<VectorOf<T>>;

/// No input is lower, so a search for the maximum can start here.
template <class T>
inline constexpr Logit<T> lowest_logit = static_cast<Logit<T>>(std::is_integral_v<T> ? -128 : -HUGE_VALF);

/// A line's sum of weights as its form takes it. A fixed-point sum saturates.
template <class Term>
Term to_total(double sum) {
  return static_cast<Term>(std::is_integral_v<Term> ? std::min<double>(sum, ops::softmax_sum_limit) : sum);
}

}  // namespace
}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
