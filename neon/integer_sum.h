// The sum or difference of two 8-bit tensors in fixed point, on NEON, where converting to float and back takes longer.
//
// Each factor becomes a multiplier of 22 bits over 2^shift, which is as exact as the bound asks. A multiplier is
// 128 * high + low, so that 16-bit and 8-bit multiplies do the work. Sums wrap on the way, and only the total must fit.
#if defined(OPSWEEP_NEON_INTEGER_SUM_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_INTEGER_SUM_H
#undef OPSWEEP_NEON_INTEGER_SUM_H
#else
#define OPSWEEP_NEON_INTEGER_SUM_H
#endif

#include <array>
#include <cmath>
#include <optional>

#include "neon/simd/chunks.h"
#include "ops/binary.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

#if !HWY_ARCH_X86

class IntegerSum {
 public:
  /// Empty unless both factors are near enough in size to share a shift, and the offsets are codes.
  static std::optional<IntegerSum> of(const ops::BinaryTask& task, DataType type) {
    if (task.form != ops::BinaryForm::sum || (type != DataType::qasymm8 && type != DataType::qasymm8_signed)) return {};
    const int32_t middle = code_range(type).lowest + 128;
    const std::array<double, 2> factors{task.x_factor, task.y_factor};
    const std::array offsets{task.x_offset - middle, task.y_offset - middle};
    int exponent = 0;
    std::frexp(std::max(std::abs(factors[0]), std::abs(factors[1])), &exponent);
    IntegerSum sum;
    sum.shift_ = 22 - exponent;
    if (sum.shift_ < 16 || sum.shift_ > 30 || std::abs(task.offset) > 1024) return {};
    double largest = std::ldexp(1, sum.shift_ - 1);
    double start = largest;
    for (size_t i = 0; i < 2; ++i) {
      const double exact = std::ldexp(factors[i], sum.shift_);
      const double multiplier = std::round(exact);
      const double high = std::round(multiplier / 128);
      if (std::abs(multiplier - exact) > 7e-7 * std::abs(exact) || std::abs(high) > INT16_MAX) return {};
      sum.high_[i] = static_cast<int16_t>(high);
      sum.low_[i] = static_cast<int8_t>(multiplier - 128 * high);
      largest += std::abs(multiplier) * (128 + std::abs(offsets[i]));
      start -= multiplier * offsets[i];
    }
    if (largest > INT32_MAX) return {};
    sum.start_ = static_cast<int32_t>(start);
    sum.offset_ = static_cast<int16_t>(static_cast<int32_t>(task.offset));
    sum.clamp_ = {static_cast<int32_t>(task.low), static_cast<int32_t>(task.high)};
    sum.is_unsigned_ = middle != 0;
    return sum;
  }

  void operator()(const Chunk& chunk) const { is_unsigned_ ? add<uint8_t>(chunk, *this) : add<int8_t>(chunk, *this); }

 private:
  template <class Code>
  static void add(const Chunk& chunk, const IntegerSum sum) {
    const hn::ScalableTag<Code> d;
    const auto centred = [](const Code* from) OPSWEEP_INLINE {
      return vld1q_s8(reinterpret_cast<const int8_t*>(from)) ^ vdupq_n_s8(std::is_signed_v<Code> ? 0 : INT8_MIN);
    };
    const int8x16_t x_low = vdupq_n_s8(sum.low_[0]);
    const int8x16_t y_low = vdupq_n_s8(sum.low_[1]);
    map_quads<Code, Code, Code>(chunk, [&](const Code* xs, const Code* ys) OPSWEEP_INLINE {
      const int8x16_t x = centred(xs);
      const int8x16_t y = centred(ys);
      const int16x8_t first =
          sum.of_eight(vshll_n_s8(vget_low_s8(x), 7), vshll_n_s8(vget_low_s8(y), 7),
                       vmlal_s8(vmull_s8(vget_low_s8(x), vget_low_s8(x_low)), vget_low_s8(y), vget_low_s8(y_low)));
      const int16x8_t last =
          sum.of_eight(vshll_high_n_s8(x, 7), vshll_high_n_s8(y, 7), vmlal_high_s8(vmull_high_s8(x, x_low), y, y_low));
      const Bytes codes(std::is_signed_v<Code> ? vreinterpretq_u8_s8(vqmovn_high_s16(vqmovn_s16(first), last))
                                               : vqmovun_high_s16(vqmovun_s16(first), last));
      return hn::BitCast(db, hn::Clamp(hn::BitCast(d, codes), hn::Set(d, static_cast<Code>(sum.clamp_[0])),
                                       hn::Set(d, static_cast<Code>(sum.clamp_[1]))));
    });
  }

  /// `x` and `y` are 128 times the codes, and `lows` the products with the multipliers' low parts.
  [[nodiscard]] HWY_INLINE int16x8_t of_eight(int16x8_t x, int16x8_t y, int16x8_t lows) const {
    int32x4_t first = vaddw_s16(vdupq_n_s32(start_), vget_low_s16(lows));
    int32x4_t last = vaddw_high_s16(vdupq_n_s32(start_), lows);
    first = vmlal_n_s16(vmlal_n_s16(first, vget_low_s16(x), high_[0]), vget_low_s16(y), high_[1]);
    last = vmlal_high_n_s16(vmlal_high_n_s16(last, x, high_[0]), y, high_[1]);
    const int16x8_t upper = vuzp2q_s16(vreinterpretq_s16_s32(first), vreinterpretq_s16_s32(last));
    return vqaddq_s16(vshlq_s16(upper, vdupq_n_s16(static_cast<int16_t>(16 - shift_))), vdupq_n_s16(offset_));
  }

  std::array<int16_t, 2> high_{};
  std::array<int8_t, 2> low_{};
  int32_t start_ = 0;  ///< Takes the inputs' offsets away, and rounds.
  int shift_ = 0;
  int16_t offset_ = 0;
  std::array<int32_t, 2> clamp_{};
  bool is_unsigned_ = false;
};

#endif

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
