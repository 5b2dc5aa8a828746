// The arithmetic of the three forms of softmax, lane by lane. The loops call, in this order:
//
//   term(x, line_max)            What is kept of an element between passes. Its type is the form's Term.
//   weight(term)                 What the element adds to its line's total.
//   factor(total)                What all the line's outputs need, computed once.
//   finish(term, total, factor)  The output, ready to be stored as a T.
//
// T is the storage type of both the input and the output. Subtracting the line's maximum keeps exp from overflowing.
#if defined(OPSWEEP_NEON_SOFTMAX_FORMS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SOFTMAX_FORMS_H
#undef OPSWEEP_NEON_SOFTMAX_FORMS_H
#else
#define OPSWEEP_NEON_SOFTMAX_FORMS_H
#endif

#include <opsweep/tensor_info.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>

#include "core/arithmetic.h"
#include "neon/simd/codes.h"
#include "neon/simd/simd.h"
#include "ops/softmax.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

/// exp(-gain d), where d, from 0 to 255, is how far a code lies below its line's maximum. Results under e^-40 may be 0.
class CodeDecay {
 public:
  explicit CodeDecay(double gain) : rate_(-finite_float(gain * std::numbers::log2e)) {
    // Factors below e^-40 change no output code, and the product of two could be subnormal, which is slow.
    const auto factor = [&](double d) { return gain * d > 40 ? 0 : static_cast<float>(std::exp(-gain * d)); };
    for (size_t digit = 0; digit < 16; ++digit) {
      ones_[digit] = factor(static_cast<double>(digit));
      sixteens_[digit] = factor(16.0 * static_cast<double>(digit));
    }
  }

  HWY_INLINE Floats operator()(Ints distance) const {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    // d = 16 high + low, so the result is the product of two lookups, and each table of 16 fits in a vector.
    return pick_lanes(load(ones_.data()), distance) * pick_lanes(load(sixteens_.data()), hn::ShiftRight<4>(distance));
#else
    return exp2(to_float(distance) * splat(rate_));
#endif
  }

 private:
  [[maybe_unused]] float rate_;
  std::array<float, 16> ones_{};
  std::array<float, 16> sixteens_{};
};

/// softmax in float: term = exp(gain (x - max)), and the output is term / total. Output codes always have a scale of
/// 1/256, and an offset that is the type's lowest code.
template <class T>
class PlainForm {
 public:
  using Term = float;

  PlainForm(const ops::SoftmaxTask& task, const Quantization& /*out*/)
      : gain_(finite_float(task.gain * std::numbers::log2e)), decay_(task.gain) {}

  [[nodiscard]] HWY_INLINE Floats term(Floats x, Floats line_max) const { return exp2((x - line_max) * splat(gain_)); }
  [[nodiscard]] HWY_INLINE Floats term(Ints x, Ints line_max) const { return decay_(line_max - x); }
  static HWY_INLINE Floats weight(Floats term) { return term; }
  static HWY_INLINE Floats factor(Floats total) { return splat(std::is_integral_v<T> ? 256.0F : 1.0F) / total; }

  static HWY_INLINE VectorOf<T> finish(Floats term, Floats /*total*/, Floats factor) {
    return round_if_code<T>(std::is_same_v<T, int8_t> ? hn::MulAdd(term, factor, splat(-128.0F)) : term * factor);
  }

 private:
  float gain_;
  CodeDecay decay_;
};

/// log_softmax: term = gain (x - max), and the output is term - ln(total).
template <class T>
class LogarithmForm {
 public:
  using Term = float;

  LogarithmForm(const ops::SoftmaxTask& task, const Quantization& out)
      : gain_(finite_float(task.gain / (codes ? out.scale : 1))),
        reciprocal_scale_(1 / out.scale),
        offset_(static_cast<float>(out.offset)),
        decay_(task.gain) {}

  [[nodiscard]] HWY_INLINE Floats term(Floats x, Floats line_max) const { return (x - line_max) * splat(gain_); }
  /// For codes, the term is the integer distance below the maximum, carried in a float's bits.
  static HWY_INLINE Floats term(Ints x, Ints line_max) { return hn::BitCast(df, line_max - x); }

  [[nodiscard]] HWY_INLINE Floats weight(Floats z) const {
    return codes ? decay_(hn::BitCast(di, z)) : exp2(z * splat(std::numbers::log2e_v<float>));
  }

  /// -ln(total), in the output's quantization.
  [[nodiscard]] HWY_INLINE Floats factor(Floats total) const {
    return hn::NegMulAdd(log(total), splat(reciprocal_scale_), splat(offset_));
  }

  [[nodiscard]] HWY_INLINE VectorOf<T> finish(Floats z, Floats /*total*/, Floats factor) const {
    return round_if_code<T>(codes ? hn::NegMulAdd(to_float(hn::BitCast(di, z)), splat(gain_), factor) : z + factor);
  }

 private:
  static constexpr bool codes = std::is_integral_v<T>;

  float gain_;  ///< For codes, divided by the output's scale.
  float reciprocal_scale_;
  float offset_;
  CodeDecay decay_;
};

/// softmax in integers, on gemmlowp's fixed-point functions. Qm.n has m integer bits and n fraction bits.
/// A term is exp in Q0.31, from a table. The total is in Q12.19.
template <class T>
class FixedPointForm {
 public:
  using Term = int32_t;

  FixedPointForm(const ops::SoftmaxTask& task, const Quantization& /*out*/) {
    std::ranges::copy(task.exp_table(), table_.begin());
  }

  [[nodiscard]] HWY_INLINE Ints term(Ints x, Ints line_max) const {
    // A spare lane may lie above the maximum. The mask keeps its index inside the table.
    return hn::GatherIndex(di, table_.data(), (line_max - x) & splat(255));
  }

  /// From Q0.31 to Q12.19, rounded. It shifts in two steps so that adding the half cannot overflow.
  static HWY_INLINE Ints weight(Ints e) { return hn::ShiftRight<1>(hn::ShiftRight<11>(e) + splat(1)); }

  /// The reciprocal, in Q0.31, of the total scaled into [1, 2). This is gemmlowp's one_over_one_plus_x_for_x_in_0_1: a
  /// linear first guess and three Newton steps, in Q2.29.
  static HWY_INLINE Ints factor(Ints total) {
    constexpr int32_t intercept = 1515870810;  // 48/17
    constexpr int32_t slope = -1010580540;     // -32/17
    const Ints half_divisor = total << (splat(30) - floor_log2(total));
    Ints estimate = splat(intercept) + high_multiply(half_divisor, splat(slope));
    for (int step = 0; step < 3; ++step) {
      estimate += hn::ShiftLeft<2>(high_multiply(estimate, splat(1 << 29) - high_multiply(half_divisor, estimate)));
    }
    return hn::IfThenElse(estimate > splat(INT32_MAX / 2), splat(INT32_MAX), estimate + estimate);
  }

  static HWY_INLINE Ints finish(Ints e, Ints total, Ints reciprocal) {
    // The output counts 1/256ths, which takes a rounding shift by floor_log2(total) + 4. That can be 32, so the last
    // bit is shifted out, with the rounding, in a step of its own.
    const Ints doubled = high_multiply(reciprocal, e) >> (floor_log2(total) + splat(3));
    return hn::ShiftRight<1>(doubled + splat(1)) + splat(int32_t{std::numeric_limits<T>::min()});
  }

 private:
  /// For totals of 2^19 to 2^28. Without their last four bits they convert exactly, and the exponent is the answer.
  static HWY_INLINE Ints floor_log2(Ints total) {
    const Floats exact = to_float(hn::Max(hn::ShiftRight<4>(total), splat(1)));
    return hn::ShiftRight<23>(hn::BitCast(di, exact)) - splat(127 - 4);
  }

  std::array<int32_t, 257> table_{};
};

}  // namespace
}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
