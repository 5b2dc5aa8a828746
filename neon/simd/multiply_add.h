// The multiply-add instructions that products are built on. Include it inside a kernel file's Highway namespace.
//
// A form adds `unit` neighbouring products to each lane of a vector of sums. `weights` loads a unit for each lane.
// `inputs` loads `steps` units that all lanes share, and may read a whole vector; `add<Step>` uses one of them.

/// The same products for floats, and for integers of any size, whose sums wrap.
template <class T>
HWY_INLINE VectorOf<T> multiply_add(VectorOf<T> a, VectorOf<T> b, VectorOf<T> sum) {
  if constexpr (std::is_integral_v<T>) {
    return a * b + sum;
  } else {
    return hn::MulAdd(a, b, sum);
  }
}

HWY_INLINE Floats multiply_add_small(Floats a, Floats b, Floats sum) { return hn::MulAdd(a, b, sum); }

#if HWY_ARCH_X86

inline constexpr size_t tile_height = 6;
inline constexpr size_t tile_vectors = HWY_TARGET <= HWY_AVX3 ? 4 : 2;

inline bool has_byte_dot() { return HWY_TARGET <= HWY_AVX3_DL; }

template <class T, class Sum>
struct WordLoads {
  using Element = T;
  using Weight = T;
  using Lane = Sum;
  static constexpr size_t unit = 4 / sizeof(T);
  static constexpr size_t steps = 1;

  static HWY_INLINE VectorOf<Sum> weights(const T* from) { return load(reinterpret_cast<const Sum*>(from)); }
  static HWY_INLINE VectorOf<Sum> inputs(const T* from) {
    Sum word;
    std::memcpy(&word, from, sizeof(word));
    return splat(word);
  }
};

template <class T>
struct WordForm : WordLoads<T, T> {
  template <size_t Step>
  static HWY_INLINE VectorOf<T> add(VectorOf<T> sum, VectorOf<T> w, VectorOf<T> x) {
    return multiply_add<T>(w, x, sum);
  }
};

// Highway 1.0 compiles its VNNI target without the AVX-512 form of these instructions, so they are assembly.

/// PMADDWD, or VPDPWSSD.
struct WideningForm : WordLoads<int16_t, int32_t> {
  template <size_t Step>
  static HWY_INLINE Ints add(Ints sum, Ints w, Ints x) {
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
};

/// Half the bytes to fetch, for one more instruction.
struct NarrowWeightsForm : WideningForm {
  using Weight = int8_t;
  static HWY_INLINE Ints weights(const int8_t* from) {
    const hn::ScalableTag<int16_t> d;
    return hn::BitCast(di, hn::PromoteTo(d, hn::LoadU(hn::Rebind<int8_t, decltype(d)>(), from)));
  }
};

/// For factors that fit in 16 bits. PMADDWD has twice the rate of PMULLD.
HWY_INLINE Ints multiply_add_small(Ints a, Ints b, Ints sum) { return WideningForm::add<0>(sum, a & splat(0xFFFF), b); }

#if HWY_TARGET <= HWY_AVX3_DL
/// VPDPBUSD: unsigned inputs and signed weights.
struct ByteDotForm : WordLoads<uint8_t, int32_t> {
  template <size_t Step>
  static HWY_INLINE Ints add(Ints sum, Ints w, Ints x) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(x.raw), "v"(w.raw));
    return sum;
  }
};
#else
using ByteDotForm = WideningForm;  // Never chosen.
#endif

#else

inline constexpr size_t tile_height = 5;
inline constexpr size_t tile_vectors = 4;

inline bool has_byte_dot() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }

template <class T, class Sum, size_t Unit>
struct LaneLoads {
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
struct WordForm : LaneLoads<T, T, 1> {
  template <size_t Step>
  static HWY_INLINE VectorOf<T> add(VectorOf<T> sum, VectorOf<T> w, VectorOf<T> x) {
    if constexpr (std::is_integral_v<T>) {
      return Ints(vmlaq_laneq_s32(sum.raw, w.raw, x.raw, Step));
    } else {
      return Floats(vfmaq_laneq_f32(sum.raw, w.raw, x.raw, Step));
    }
  }
};

HWY_INLINE Ints multiply_add_small(Ints a, Ints b, Ints sum) { return a * b + sum; }

/// SMLAL, by element.
struct WideningForm : LaneLoads<int16_t, int32_t, 1> {
  template <size_t Step>
  static HWY_INLINE Ints add(Ints sum, hn::Vec64<int16_t> w, hn::Vec128<int16_t> x) {
    return Ints(vmlal_laneq_s16(sum.raw, w.raw, x.raw, Step));
  }
};

struct NarrowWeightsForm : WideningForm {
  using Weight = int8_t;
  static HWY_INLINE auto weights(const int8_t* from) {
    return hn::Vec64<int16_t>(vget_low_s16(vmovl_s8(vld1_s8(from))));
  }
};

/// SDOT, by element. As assembly it needs no compiler flag, so nothing else can stray beyond Armv8.0.
struct ByteDotForm : LaneLoads<int8_t, int32_t, 4> {
  template <size_t Step>
  static HWY_INLINE Ints add(Ints sum, hn::Vec128<int8_t> w, hn::Vec128<int8_t> x) {
    asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(sum.raw) : "w"(w.raw), "w"(x.raw), "i"(Step));
    return sum;
  }
};

#endif
