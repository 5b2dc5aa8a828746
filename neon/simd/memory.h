// Loads and stores of every storage type, 32 bits a lane: f32 and f16 as Floats, the others as Ints.
// Storing Ints saturates. Part of simd.h.

template <class T>
using VectorOf = std::conditional_t<std::is_integral_v<T>, Ints, Floats>;

template <class T>
using LaneOf = std::conditional_t<std::is_same_v<T, Half>, uint16_t, T>;

template <class T>
HWY_INLINE VectorOf<T> widen(hn::Vec<Narrow<LaneOf<T>>> stored) {
  if constexpr (std::is_same_v<T, Half>) {
    return from_half(stored);
  } else if constexpr (sizeof(T) == 4) {
    return stored;
  } else {
    return hn::PromoteTo(di, stored);
  }
}

template <class T>
HWY_INLINE hn::Vec<Narrow<LaneOf<T>>> narrow(VectorOf<T> v) {
  if constexpr (std::is_same_v<T, Half>) {
    return to_half(v);
  } else if constexpr (sizeof(T) == 4) {
    return v;
  } else if constexpr (std::is_same_v<T, uint8_t>) {
    // Highway 1.0's x86 form takes anything from 32768 on for negative.
    return hn::DemoteTo(Narrow<T>(), HWY_ARCH_X86 ? hn::Min(v, splat(255)) : v);
  } else {
    return hn::DemoteTo(Narrow<T>(), v);
  }
}

template <class T>
HWY_INLINE VectorOf<T> load(const T* from) {
  return widen<T>(hn::LoadU(Narrow<LaneOf<T>>(), reinterpret_cast<const LaneOf<T>*>(from)));
}

/// 1 to `lanes` elements; the other lanes are 0.
template <class T>
HWY_INLINE VectorOf<T> load(const T* from, size_t count) {
  return widen<T>(load_first(Narrow<LaneOf<T>>(), reinterpret_cast<const LaneOf<T>*>(from), count));
}

template <class T>
HWY_INLINE void store(VectorOf<T> v, T* to) {
  hn::StoreU(narrow<T>(v), Narrow<LaneOf<T>>(), reinterpret_cast<LaneOf<T>*>(to));
}

template <class T>
HWY_INLINE void store(VectorOf<T> v, T* to, size_t count) {
  store_first(narrow<T>(v), Narrow<LaneOf<T>>(), reinterpret_cast<LaneOf<T>*>(to), count);
}

/// The first `count` lanes of `v`, and `spare` after them.
template <class V>
HWY_INLINE V first_lanes(V v, size_t count, V spare) {
  return hn::IfThenElse(hn::FirstN(hn::DFromV<V>(), count), v, spare);
}

template <class T>
HWY_INLINE Four<VectorOf<T>> load_block(const T* from) {
  if constexpr (sizeof(T) == 1) {
    return widen_codes(from);
  } else {
    return {load(from), load(from + lanes), load(from + 2 * lanes), load(from + 3 * lanes)};
  }
}

/// With `stream`, the store bypasses the cache, and `to` is aligned to a whole vector.
template <class D>
HWY_INLINE void store_whole(hn::Vec<D> v, D d, hn::TFromD<D>* to, bool stream) {
  if (has_streaming_stores && stream) {
    hn::Stream(v, d, to);
  } else {
    hn::StoreU(v, d, to);
  }
}

template <class T>
HWY_INLINE void store_block(const Four<VectorOf<T>>& v, T* to, bool stream = false) {
  const hn::ScalableTag<LaneOf<T>> d;
  auto* stored = reinterpret_cast<LaneOf<T>*>(to);
  if constexpr (sizeof(T) == 1) {
    store_whole(hn::BitCast(d, narrow_codes<T>(v)), d, stored, stream);
  } else if constexpr (sizeof(T) == 2) {
    store_whole(hn::Combine(d, narrow<T>(v.b), narrow<T>(v.a)), d, stored, stream);
    store_whole(hn::Combine(d, narrow<T>(v.d), narrow<T>(v.c)), d, stored + 2 * lanes, stream);
  } else {
    store_whole(v.a, d, stored, stream);
    store_whole(v.b, d, stored + lanes, stream);
    store_whole(v.c, d, stored + 2 * lanes, stream);
    store_whole(v.d, d, stored + 3 * lanes, stream);
  }
}

/// Asks for the cache line `bytes_ahead` after `at`, which need not exist. Arm's own prefetchers need no help.
HWY_INLINE void prefetch_line(const void* at, size_t bytes_ahead) {
  if constexpr (HWY_ARCH_X86 != 0) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not leave its array
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(at) + bytes_ahead));
  }
}

template <class T>
HWY_INLINE void prefetch_block(const T* at, size_t bytes_ahead) {
  for (size_t byte = 0; byte < block * sizeof(T); byte += 64) prefetch_line(at, bytes_ahead + byte);
}
