// Loads and stores of a vector's first lanes, which touch no other memory. Part of simd.h.
// Without masks they go by halves and then by words: a call to memcpy would cost every vector register.

inline constexpr bool has_lane_masks = HWY_ARCH_X86 != 0 && HWY_TARGET <= HWY_AVX3;

/// Calls `move(offset, word)` for two words, which may overlap, that cover 1 to 8 bytes.
template <class Move>
HWY_INLINE void for_both_ends(size_t bytes, Move move) {
  const auto both = [&](auto word) OPSWEEP_INLINE {
    move(0, word);
    move(bytes - sizeof(word), word);
  };
  if (bytes >= 4) return both(uint32_t{});
  if (bytes >= 2) return both(uint16_t{});
  move(0, uint8_t{});
}

/// A vector of up to 8 bytes, as one lane.
template <class D>
using AsWord = hn::Repartition<hwy::UnsignedFromSize<hn::MaxLanes(D{}) * sizeof(hn::TFromD<D>)>, D>;

/// At least one lane; the others are 0.
template <class D>
HWY_INLINE hn::Vec<D> load_first(D d, const hn::TFromD<D>* from, size_t count) {
  constexpr size_t half = hn::MaxLanes(D{}) / 2;
  if constexpr (has_lane_masks || (HWY_TARGET == HWY_AVX2 && sizeof(*from) == 4)) {
    return hn::MaskedLoad(hn::FirstN(d, count), d, from);
  } else if constexpr (half * sizeof(*from) > 4) {
    if (count == 2 * half) return hn::LoadU(d, from);
    const size_t whole = count > half ? half : 0;
    const auto rest = load_first(hn::Half<D>(), from + whole, count - whole);
    return whole > 0 ? hn::Combine(d, rest, hn::LoadU(hn::Half<D>(), from)) : hn::ZeroExtendVector(d, rest);
  } else {
    if (count == 2 * half) return hn::LoadU(d, from);
    std::uint64_t bits = 0;
    for_both_ends(count * sizeof(*from), [&](size_t offset, auto word) OPSWEEP_INLINE {
      std::memcpy(&word, reinterpret_cast<const uint8_t*>(from) + offset, sizeof(word));
      bits |= std::uint64_t{word} << (8 * offset);
    });
    return hn::BitCast(d, hn::Set(AsWord<D>(), static_cast<hn::TFromD<AsWord<D>>>(bits)));
  }
}

template <class D>
HWY_INLINE void store_first(hn::Vec<D> v, D d, hn::TFromD<D>* to, size_t count) {
  constexpr size_t half = hn::MaxLanes(D{}) / 2;
  if constexpr (has_lane_masks) {
    hn::BlendedStore(v, hn::FirstN(d, count), d, to);
  } else if (count == 2 * half) {
    hn::StoreU(v, d, to);
  } else if constexpr (half * sizeof(*to) > 4) {
    const hn::Half<D> halved;
    const size_t whole = count > half ? half : 0;
    if (whole > 0) hn::StoreU(hn::LowerHalf(halved, v), halved, to);
    store_first(whole > 0 ? hn::UpperHalf(halved, v) : hn::LowerHalf(halved, v), halved, to + whole, count - whole);
  } else {
    const std::uint64_t bits = hn::GetLane(hn::BitCast(AsWord<D>(), v));
    for_both_ends(count * sizeof(*to), [&](size_t offset, auto word) OPSWEEP_INLINE {
      word = static_cast<decltype(word)>(bits >> (8 * offset));
      std::memcpy(reinterpret_cast<uint8_t*>(to) + offset, &word, sizeof(word));
    });
  }
}
