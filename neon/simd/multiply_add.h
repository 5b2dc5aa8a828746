// The multiply-add instructions that matmul and conv2d are built on, each wrapped as a form with one interface.
//
// Each lane of an accumulator belongs to one output channel. An instruction multiplies each lane's own weights by
// inputs that all lanes share, and adds the products to the lane. A form has:
//
//   Element, Weight, Lane  The types of a packed input, a packed weight and an accumulator's lane.
//   unit                   How many consecutive terms of the sum one instruction adds to a lane: 1, 2 or 4.
//   steps                  How many units one load of inputs holds.
//   weights(from)          Loads a unit of weights for each lane.
//   inputs(from)           Loads `steps` units of inputs. It may read a whole vector.
//   accumulate<Step>       Adds the products of the weights with unit `Step` of the inputs.
//   by_lane                The same where each lane has inputs of its own, which `weights` has loaded.
//
// A tile is the accumulators that stay in registers: `tile_height` pixels by `tile_vectors` vectors of channels.
#if defined(OPSWEEP_NEON_SIMD_MULTIPLY_ADD_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SIMD_MULTIPLY_ADD_H
#undef OPSWEEP_NEON_SIMD_MULTIPLY_ADD_H
#else
#define OPSWEEP_NEON_SIMD_MULTIPLY_ADD_H
#endif

#include <sys/auxv.h>

#include <cstring>
#include <type_traits>

#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

/// a * b + sum. Integer sums wrap.
template <class T>
HWY_INLINE VectorOf<T> multiply_add(VectorOf<T> a, VectorOf<T> b, VectorOf<T> sum) {
  if constexpr (std::is_integral_v<T>) {
    return a * b + sum;
  } else {
    return hn::MulAdd(a, b, sum);
  }
}

#if HWY_ARCH_X86

// 24 accumulators of AVX-512's 32 registers, or 12 of the others' 16. The rest hold a row of weights and an input.
inline constexpr size_t tile_height = 6;
inline constexpr size_t tile_vectors = HWY_TARGET <= HWY_AVX3 ? 4 : 2;

/// Whether ByteDotForm can run. Cascade Lake has VNNI, but lacks other things that Highway's AVX3_DL target needs.
inline bool has_byte_dot() { return HWY_TARGET <= HWY_AVX3 && __builtin_cpu_supports("avx512vnni") != 0; }

/// x86 multiplies whole vectors only, so one unit of inputs, which is 32 bits, is broadcast to every lane.
template <class T, class Sum>
struct BroadcastLoads {
  using Element = T;
  using Weight = T;
  using Lane = Sum;
  static constexpr size_t unit = 4 / sizeof(T);
  static constexpr size_t steps = 1;

  static HWY_INLINE VectorOf<Sum> weights(const T* from) { return load(reinterpret_cast<const Sum*>(from)); }
  static HWY_INLINE VectorOf<Sum> inputs(const T* from) {
    Sum unit_bits;
    std::memcpy(&unit_bits, from, sizeof(unit_bits));
    return splat(unit_bits);
  }
};

/// 32-bit inputs and weights: floats, or codes whose offsets put them beyond int16.
template <class T>
struct WordForm : BroadcastLoads<T, T> {
  template <size_t Step>
  static HWY_INLINE VectorOf<T> accumulate(VectorOf<T> sum, VectorOf<T> w, VectorOf<T> x) {
    return multiply_add<T>(w, x, sum);
  }
  static HWY_INLINE VectorOf<T> by_lane(VectorOf<T> sum, VectorOf<T> w, VectorOf<T> x) {
    return accumulate<0>(sum, w, x);
  }
};

// Highway 1.0 compiles its VNNI target without the AVX-512 form of these instructions, so they are assembly.

/// 16-bit inputs and weights, two terms at a time: PMADDWD, or VPDPWSSD.
struct WideningForm : BroadcastLoads<int16_t, int32_t> {
  template <size_t Step>
  static HWY_INLINE Ints accumulate(Ints sum, Ints w, Ints x) {
#if HWY_TARGET <= HWY_AVX3_DL
    asm("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(x.raw), "v"(w.raw));
    return sum;
#elif HWY_TARGET == HWY_AVX3
    return sum + Ints{_mm512_madd_epi16(w.raw, x.raw)};
#elif HWY_TARGET == HWY_AVX2
    return sum + Ints{_mm256_madd_epi16(w.raw, x.raw)};
#else
    return sum + Ints{_mm_madd_epi16(w.raw, x.raw)};
#endif
  }
  static HWY_INLINE Ints by_lane(Ints sum, Ints w, Ints x) { return accumulate<0>(sum, w, x); }
};

/// Keeps the weights as bytes, and widens them as they load: half the memory traffic, for one more instruction.
struct NarrowWeightsForm : WideningForm {
  using Weight = int8_t;
  static HWY_INLINE Ints weights(const int8_t* from) {
    const hn::ScalableTag<int16_t> d;
    return hn::BitCast(di, hn::PromoteTo(d, hn::LoadU(hn::Rebind<int8_t, decltype(d)>(), from)));
  }
};

#if HWY_TARGET <= HWY_AVX3
/// Unsigned 8-bit inputs and signed 8-bit weights, four terms at a time: VPDPBUSD.
struct ByteDotForm : BroadcastLoads<uint8_t, int32_t> {
  template <size_t Step>
  static HWY_INLINE Ints accumulate(Ints sum, Ints w, Ints x) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(x.raw), "v"(w.raw));
    return sum;
  }
  static HWY_INLINE Ints by_lane(Ints sum, Ints w, Ints x) { return accumulate<0>(sum, w, x); }
};
#else
using ByteDotForm = WideningForm;  // Only so that callers compile: has_byte_dot() is false here.
#endif

#else

// 20 accumulators of the 32 registers. The rest hold four vectors of weights and five of inputs.
inline constexpr size_t tile_height = 5;
inline constexpr size_t tile_vectors = 4;

inline bool has_byte_dot() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }

/// NEON can multiply by one chosen lane of a vector ("by element"), so one load of inputs serves several steps.
template <class T, class Sum, size_t Unit>
struct ByElementLoads {
  using Element = T;
  using Weight = T;
  using Lane = Sum;
  static constexpr size_t unit = Unit;
  static constexpr size_t steps = 16 / (Unit * sizeof(T));

  static HWY_INLINE auto weights(const T* from) { return hn::LoadU(hn::FixedTag<T, lanes * Unit>(), from); }
  static HWY_INLINE auto inputs(const T* from) { return hn::LoadU(hn::ScalableTag<T>(), from); }
};

/// FMLA or MLA, by element.
template <class T>
struct WordForm : ByElementLoads<T, T, 1> {
  template <size_t Step>
  static HWY_INLINE VectorOf<T> accumulate(VectorOf<T> sum, VectorOf<T> w, VectorOf<T> x) {
    if constexpr (std::is_integral_v<T>) {
      return Ints(vmlaq_laneq_s32(sum.raw, w.raw, x.raw, Step));
    } else {
      // With the intrinsic, GCC moves some of a tile's sums to other registers and back.
      asm("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum.raw) : "w"(w.raw), "w"(x.raw), "i"(Step));
      return sum;
    }
  }
  static HWY_INLINE VectorOf<T> by_lane(VectorOf<T> sum, VectorOf<T> w, VectorOf<T> x) {
    return multiply_add<T>(w, x, sum);
  }
};

/// SMLAL, by element.
struct WideningForm : ByElementLoads<int16_t, int32_t, 1> {
  template <size_t Step>
  static HWY_INLINE Ints accumulate(Ints sum, hn::Vec64<int16_t> w, hn::Vec128<int16_t> x) {
    return Ints(vmlal_laneq_s16(sum.raw, w.raw, x.raw, Step));
  }
  static HWY_INLINE Ints by_lane(Ints sum, hn::Vec64<int16_t> w, hn::Vec64<int16_t> x) {
    return Ints(vmlal_s16(sum.raw, w.raw, x.raw));
  }
};

struct NarrowWeightsForm : WideningForm {
  using Weight = int8_t;
  static HWY_INLINE auto weights(const int8_t* from) {
    return hn::Vec64<int16_t>(vget_low_s16(vmovl_s8(vld1_s8(from))));
  }
};

/// SDOT, by element. As assembly it needs no -march flag, which would let the compiler use Armv8.2 elsewhere too.
struct ByteDotForm : ByElementLoads<int8_t, int32_t, 4> {
  template <size_t Step>
  static HWY_INLINE Ints accumulate(Ints sum, hn::Vec128<int8_t> w, hn::Vec128<int8_t> x) {
    asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(sum.raw) : "w"(w.raw), "w"(x.raw), "i"(Step));
    return sum;
  }
  static HWY_INLINE Ints by_lane(Ints sum, hn::Vec128<int8_t> w, hn::Vec128<int8_t> x) {
    asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b" : "+w"(sum.raw) : "w"(w.raw), "w"(x.raw));
    return sum;
  }
};

#endif

/// Float inputs, and 16-bit weights that widen as they load.
template <class Stored>
struct NarrowFloatForm : WordForm<float> {
  using Weight = Stored;
  static HWY_INLINE Floats weights(const Stored* from) { return load(from); }
};

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
