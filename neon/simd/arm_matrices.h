// NEON's products of small matrices. Both factors are one vector, with `side` rows or columns of consecutive terms.
// A form has:
//
//   Element, Lane      The types of a factor and of a sum.
//   side               2 if a vector of sums is [row][column]; 1 if its four lanes are parts of a single sum.
//   accumulate         Adds the product.
//
// The later instructions are assembly, so that no -march flag lets the compiler use them elsewhere.
#if defined(OPSWEEP_NEON_SIMD_ARM_MATRICES_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SIMD_ARM_MATRICES_H
#undef OPSWEEP_NEON_SIMD_ARM_MATRICES_H
#else
#define OPSWEEP_NEON_SIMD_ARM_MATRICES_H
#endif

#include <asm/hwcap.h>
#include <sys/auxv.h>

#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

inline bool has_byte_matrices() { return (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0; }
inline bool has_bf16_matrices() { return (getauxval(AT_HWCAP2) & HWCAP2_BF16) != 0; }

/// SMMLA: 2x8 by 8x2.
struct ByteMatrixForm {
  using Element = int8_t;
  using Lane = int32_t;
  static constexpr size_t side = 2;

  static HWY_INLINE Ints accumulate(Ints sums, Bytes rows, Bytes columns) {
    asm(".arch armv8.2-a+dotprod+i8mm+bf16\n\tsmmla %0.4s, %1.16b, %2.16b"
        : "+w"(sums.raw)
        : "w"(rows.raw), "w"(columns.raw));
    return sums;
  }
};

/// BFMMLA: 2x4 by 4x2. It reads a subnormal as 0, and rounds its sums to odd.
struct BrainFloatMatrixForm {
  using Element = BrainFloat;
  using Lane = float;
  static constexpr size_t side = 2;

  static HWY_INLINE Floats accumulate(Floats sums, Bytes rows, Bytes columns) {
    asm(".arch armv8.2-a+dotprod+i8mm+bf16\n\tbfmmla %0.4s, %1.8h, %2.8h"
        : "+w"(sums.raw)
        : "w"(rows.raw), "w"(columns.raw));
    return sums;
  }
};

/// 1x16 by 16x1 on Armv8.0, eight products at a time. The sum of two products can overflow 16 bits, but their
/// difference cannot. So the row's last eight codes come complemented, as -1 - x, and their products are subtracted.
/// That leaves the sum too large by the column's last eight weights.
struct BytePairsForm {
  using Element = int8_t;
  using Lane = int32_t;
  static constexpr size_t side = 1;

  static HWY_INLINE Ints accumulate(Ints sums, Bytes row, Bytes column) {
    const int8x16_t x = vreinterpretq_s8_u8(row.raw);
    const int8x16_t w = vreinterpretq_s8_u8(column.raw);
    return Ints(vpadalq_s16(sums.raw, vmlsl_high_s8(vmull_s8(vget_low_s8(x), vget_low_s8(w)), x, w)));
  }
};

/// The lower halves of both vectors, or the upper halves. That turns the sums of two columns each into rows of four
/// columns, and back.
template <bool Upper, class V>
HWY_INLINE V halves_of(V first, V second) {
  const hn::DFromV<V> d;
  return Upper ? hn::ConcatUpperUpper(d, second, first) : hn::ConcatLowerLower(d, second, first);
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
