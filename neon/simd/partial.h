// Loads and stores of a vector's first lanes, for tails. They touch no memory beyond those lanes.
//
// AVX-512 has masked moves for this. Other targets halve the vector until it fits in 8 bytes, and move that as
// integers. memcpy with a variable size would be simpler, but the call would spill every live vector.
#if defined(OPSWEEP_NEON_SIMD_PARTIAL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SIMD_PARTIAL_H
#undef OPSWEEP_NEON_SIMD_PARTIAL_H
#else
#define OPSWEEP_NEON_SIMD_PARTIAL_H
#endif

#include <cstdint>
#include <cstring>

#include "neon/simd/vectors.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

inline constexpr bool has_lane_masks = HWY_ARCH_X86 != 0 && HWY_TARGET <= HWY_AVX3;

/// Covers 1 to 8 bytes without a loop: calls `move(offset, integer)` for the first and the last 4 or 2 bytes, which may
/// overlap, or for a single byte. The type of `integer` gives the size.
template <class Move>
HWY_INLINE void for_both_ends(size_t bytes, Move move) {
  const auto both = [&](auto integer) OPSWEEP_INLINE {
    move(0, integer);
    move(bytes - sizeof(integer), integer);
  };
  if (bytes >= 4) return both(uint32_t{});
  if (bytes >= 2) return both(uint16_t{});
  move(0, uint8_t{});
}

/// The tag that views a vector of up to 8 bytes as one unsigned lane.
template <class D>
using AsInteger = hn::Repartition<hwy::UnsignedFromSize<hn::MaxLanes(D{}) * sizeof(hn::TFromD<D>)>, D>;

/// Loads `count` lanes, from 1 to all of them. The others are 0.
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
    for_both_ends(count * sizeof(*from), [&](size_t offset, auto integer) OPSWEEP_INLINE {
      std::memcpy(&integer, reinterpret_cast<const uint8_t*>(from) + offset, sizeof(integer));
      bits |= std::uint64_t{integer} << (8 * offset);
    });
    return hn::BitCast(d, hn::Set(AsInteger<D>(), static_cast<hn::TFromD<AsInteger<D>>>(bits)));
  }
}

/// Stores `count` lanes, from 1 to all of them.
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
    const std::uint64_t bits = hn::GetLane(hn::BitCast(AsInteger<D>(), v));
    for_both_ends(count * sizeof(*to), [&](size_t offset, auto integer) OPSWEEP_INLINE {
      integer = static_cast<decltype(integer)>(bits >> (8 * offset));
      std::memcpy(reinterpret_cast<uint8_t*>(to) + offset, &integer, sizeof(integer));
    });
  }
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
