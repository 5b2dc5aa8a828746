// Loads and stores that convert between a tensor's storage type and 32-bit lanes, so that one kernel serves every type.
// Float types load as Floats, and integer types as Ints. Storing rounds to a narrower float, or saturates an integer.
// No address needs to be aligned, except for a non-temporal store.
#if defined(OPSWEEP_NEON_SIMD_MEMORY_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SIMD_MEMORY_H
#undef OPSWEEP_NEON_SIMD_MEMORY_H
#else
#define OPSWEEP_NEON_SIMD_MEMORY_H
#endif

#include <cstdint>
#include <type_traits>

#include "neon/cache.h"
#include "neon/simd/partial.h"
#include "neon/simd/primitives.h"
#include "neon/simd/small_floats.h"
#include "neon/simd/vectors.h"
#include "neon/storage.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

/// The vector that elements of T are computed in.
template <Storage T>
using VectorOf = std::conditional_t<std::is_integral_v<T>, Ints, Floats>;

/// The type that Highway moves a T as.
template <Storage T>
using LaneOf = std::conditional_t<std::is_class_v<T>, hwy::UnsignedFromSize<sizeof(T)>, T>;

template <class T>
HWY_INLINE VectorOf<T> widen(hn::Vec<Narrow<LaneOf<T>>> stored) {
  if constexpr (std::is_same_v<T, Half>) {
    return from_half(stored);
  } else if constexpr (std::is_same_v<T, BrainFloat>) {
    return from_brain_float(stored);
  } else if constexpr (std::is_same_v<T, Float8E4M3>) {
    return from_e4m3(hn::PromoteTo(di, stored));
  } else if constexpr (std::is_same_v<T, Float8E5M2>) {
    return from_e5m2(hn::PromoteTo(di, stored));
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, int32_t>) {
    return stored;
  } else {
    static_assert(std::is_integral_v<T>, "each floating-point type needs a conversion of its own");
    return hn::PromoteTo(di, stored);
  }
}

template <class T>
HWY_INLINE hn::Vec<Narrow<LaneOf<T>>> narrow(VectorOf<T> v) {
  if constexpr (std::is_same_v<T, Half>) {
    return to_half(v);
  } else if constexpr (std::is_same_v<T, BrainFloat>) {
    return to_brain_float(v);
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, int32_t>) {
    return v;
  } else if constexpr (std::is_same_v<T, uint8_t>) {
    // On x86, Highway 1.0 turns a value of 32768 or more into 0 instead of 255.
    return hn::DemoteTo(Narrow<T>(), HWY_ARCH_X86 ? hn::Min(v, splat(255)) : v);
  } else {
    static_assert(std::is_integral_v<T>, "each floating-point type needs a conversion of its own");
    return hn::DemoteTo(Narrow<T>(), v);
  }
}

template <class T>
HWY_INLINE VectorOf<T> load(const T* from) {
  return widen<T>(hn::LoadU(Narrow<LaneOf<T>>(), reinterpret_cast<const LaneOf<T>*>(from)));
}

/// Loads 1 to `lanes` elements. The spare lanes are 0.
template <class T>
HWY_INLINE VectorOf<T> load(const T* from, size_t count) {
  return widen<T>(load_first(Narrow<LaneOf<T>>(), reinterpret_cast<const LaneOf<T>*>(from), count));
}

template <class T>
HWY_INLINE void store(VectorOf<T> v, T* to) {
  hn::StoreU(narrow<T>(v), Narrow<LaneOf<T>>(), reinterpret_cast<LaneOf<T>*>(to));
}

/// Stores 1 to `lanes` elements.
template <class T>
HWY_INLINE void store(VectorOf<T> v, T* to, size_t count) {
  store_first(narrow<T>(v), Narrow<LaneOf<T>>(), reinterpret_cast<LaneOf<T>*>(to), count);
}

/// Loads 32-bit elements that a register may hold already, for an instruction that overwrites them. On NEON a move
/// between registers would take the turn of a multiplication, and a load does not.
template <class T>
HWY_INLINE VectorOf<T> load_anew(const T* from) {
#if HWY_ARCH_X86
  return load(from);
#else
  VectorOf<T> loaded;
  asm volatile("ldr %q0, %1" : "=w"(loaded.raw) : "m"(*reinterpret_cast<const decltype(loaded.raw)*>(from)));
  return loaded;
#endif
}

/// A vector of which many instructions will each overwrite a copy.
template <class V>
class Original {
 public:
  explicit HWY_INLINE Original(V value) { store(value, lanes_); }
  [[nodiscard]] HWY_INLINE V copy() const { return load_anew(lanes_); }

 private:
  hn::TFromV<V> lanes_[lanes];
};

/// Keeps the first `count` lanes of `v`, and takes the rest from `spare`.
template <class V>
HWY_INLINE V first_lanes(V v, size_t count, V spare) {
  return hn::IfThenElse(hn::FirstN(hn::DFromV<V>(), count), v, spare);
}

template <class T>
HWY_INLINE Four<VectorOf<T>> load_quad(const T* from) {
  if constexpr (is_byte_code<T>) {
    return widen_codes(from);
  } else {
    return {load(from), load(from + lanes), load(from + 2 * lanes), load(from + 3 * lanes)};
  }
}

/// Stores a vector with no conversion. For a non-temporal store, `to` must be aligned to the vector's size.
template <class D>
HWY_INLINE void store_whole(hn::Vec<D> v, D d, hn::TFromD<D>* to, bool non_temporal) {
  if (has_non_temporal_stores && non_temporal) {
    hn::Stream(v, d, to);
  } else {
    hn::StoreU(v, d, to);
  }
}

template <class T>
HWY_INLINE void store_quad(const Four<VectorOf<T>>& v, T* to, bool non_temporal = false) {
  const hn::ScalableTag<LaneOf<T>> d;
  auto* stored = reinterpret_cast<LaneOf<T>*>(to);
  if constexpr (is_byte_code<T>) {
    store_whole(hn::BitCast(d, narrow_codes<T>(v)), d, stored, non_temporal);
  } else if constexpr (sizeof(T) == 1) {
    const auto encode = [](Floats x) OPSWEEP_INLINE { return std::is_same_v<T, Float8E4M3> ? to_e4m3(x) : to_e5m2(x); };
    store_whole(narrow_codes<uint8_t>({encode(v.a), encode(v.b), encode(v.c), encode(v.d)}), d, stored, non_temporal);
  } else if constexpr (sizeof(T) == 2) {
    store_whole(hn::Combine(d, narrow<T>(v.b), narrow<T>(v.a)), d, stored, non_temporal);
    store_whole(hn::Combine(d, narrow<T>(v.d), narrow<T>(v.c)), d, stored + 2 * lanes, non_temporal);
  } else {
    static_assert(sizeof(T) == 4);
    store_whole(v.a, d, stored, non_temporal);
    store_whole(v.b, d, stored + lanes, non_temporal);
    store_whole(v.c, d, stored + 2 * lanes, non_temporal);
    store_whole(v.d, d, stored + 3 * lanes, non_temporal);
  }
}

/// Prefetches the cache line `bytes_ahead` after `at`, into the L1 or L2 cache. That address need not be valid.
/// On Arm this does nothing: the hardware prefetcher is left to do the work.
template <int Level = 1>
HWY_INLINE void prefetch_cache_line(const void* at, size_t bytes_ahead) {
  if constexpr (HWY_ARCH_X86 != 0) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): pointer arithmetic beyond an array is undefined
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(at) + bytes_ahead), 0, 4 - Level);
  }
}

/// Prefetches as many cache lines as a quad of T covers.
template <class T>
HWY_INLINE void prefetch_quad(const T* at, size_t bytes_ahead) {
  for (size_t byte = 0; byte < quad * sizeof(T); byte += cache_line_bytes) prefetch_cache_line(at, bytes_ahead + byte);
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
