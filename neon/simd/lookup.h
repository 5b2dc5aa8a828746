// Any function from 8-bit codes to 8-bit codes, as a lookup in a 256-byte table. Byte shuffles do the lookup for a
// whole vector at once, but no target's shuffle reaches 256 bytes, so each combines several.
#if defined(OPSWEEP_NEON_SIMD_LOOKUP_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SIMD_LOOKUP_H
#undef OPSWEEP_NEON_SIMD_LOOKUP_H
#else
#define OPSWEEP_NEON_SIMD_LOOKUP_H
#endif

#include <algorithm>
#include <array>
#include <limits>

#include "neon/elementwise.h"
#include "neon/simd/chunks.h"
#include "neon/simd/simd.h"
#include "ops/codes.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

/// Holds the table as vectors. Calling it gives table[index] in each byte lane.
class ByteLookup {
 public:
#if !HWY_ARCH_X86
  HWY_INLINE explicit ByteLookup(const uint8_t* table)
      : quarters_{vld1q_u8_x4(table), vld1q_u8_x4(table + 64), vld1q_u8_x4(table + 128), vld1q_u8_x4(table + 192)} {}

  /// TBL and TBX reach 64 bytes, and TBX leaves a lane alone if its index is beyond them. Each XOR brings one quarter
  /// of the table into reach.
  HWY_INLINE Bytes operator()(Bytes index) const {
    uint8x16_t found = vqtbl4q_u8(quarters_.a, index.raw);
    found = vqtbx4q_u8(found, quarters_.b, index.raw ^ vdupq_n_u8(64));
    found = vqtbx4q_u8(found, quarters_.c, index.raw ^ vdupq_n_u8(128));
    return Bytes(vqtbx4q_u8(found, quarters_.d, index.raw ^ vdupq_n_u8(192)));
  }

 private:
  struct {
    uint8x16x4_t a, b, c, d;
  } quarters_;
#elif HWY_TARGET <= HWY_AVX3
  HWY_INLINE explicit ByteLookup(const uint8_t* table)
      : quarters_{hn::LoadU(db, table), hn::LoadU(db, table + 64), hn::LoadU(db, table + 128),
                  hn::LoadU(db, table + 192)} {}

#if HWY_TARGET <= HWY_AVX3_DL
  /// VPERMI2B reaches 128 bytes, by the index's low seven bits. The top bit chooses between two such lookups.
  HWY_INLINE Bytes operator()(Bytes index) const {
    return Bytes{_mm512_mask_blend_epi8(_mm512_movepi8_mask(index.raw),
                                        _mm512_permutex2var_epi8(quarters_.a.raw, index.raw, quarters_.b.raw),
                                        _mm512_permutex2var_epi8(quarters_.c.raw, index.raw, quarters_.d.raw))};
  }
#else
  /// Without VPERMI2B, the table is read as 128 pairs of bytes. Each index / 2 fetches its pair, first for the even
  /// lanes and then for the odd ones. A byte shuffle then takes the byte of the pair that the index's lowest bit names.
  HWY_INLINE Bytes operator()(Bytes index) const {
    const auto pairs = [&](__m512i pair_index) OPSWEEP_INLINE {
      return _mm512_mask_blend_epi16(_mm512_test_epi16_mask(pair_index, _mm512_set1_epi16(64)),
                                     _mm512_permutex2var_epi16(quarters_.a.raw, pair_index, quarters_.b.raw),
                                     _mm512_permutex2var_epi16(quarters_.c.raw, pair_index, quarters_.d.raw));
    };
    const Bytes byte_in_pair =
        hn::OrAnd(Bytes{_mm512_set4_epi32(0x0E0E0C0C, 0x0A0A0808, 0x06060404, 0x02020000)}, index, hn::Set(db, 1));
    const __m512i even = _mm512_shuffle_epi8(pairs(_mm512_srli_epi16(index.raw, 1)), byte_in_pair.raw);
    return Bytes{
        _mm512_mask_shuffle_epi8(even, 0xAAAAAAAAAAAAAAAA, pairs(_mm512_srli_epi16(index.raw, 9)), byte_in_pair.raw)};
  }
#endif

 private:
  Four<Bytes> quarters_;
#else
  /// PSHUFB reaches only 16 bytes, so the table is 16 rows, in two halves of 8. Each row but the first of its half is
  /// kept as its XOR with the row before.
  HWY_INLINE explicit ByteLookup(const uint8_t* table) {
    for (size_t row = 0; row < 16; ++row) {
      row_differences_[row] = hn::LoadDup128(db, table + 16 * row);
      if (row % 8 != 0) row_differences_[row] ^= hn::LoadDup128(db, table + 16 * (row - 1));
    }
  }

  /// PSHUFB gives 0 for a negative index. Subtracting 16 after each row turns an index negative once it has passed its
  /// own row, so the XOR of the lookups so far is that row's entry. In the other half it is negative from the start.
  HWY_INLINE Bytes operator()(Bytes index) const {
    const hn::ScalableTag<int8_t> d;
    Bytes found = hn::Zero(db);
    for (size_t half = 0; half < 2; ++half) {
      auto row_index = hn::BitCast(d, index ^ hn::Set(db, static_cast<uint8_t>(128 * half)));
      for (size_t row = 8 * half; row < 8 * half + 8; ++row) {
        found ^= hn::TableLookupBytesOr0(row_differences_[row], hn::BitCast(db, row_index));
        row_index = hn::SaturatedSub(row_index, hn::Set(d, 16));
      }
    }
    return found;
  }

 private:
  std::array<Bytes, 16> row_differences_;
#endif
};

/// If the table only clamps codes of this type, as relu's often does, a kernel that clamps. Otherwise empty.
template <class Code>
ChunkKernel clamp_kernel(const ops::ByteTable& table) {
  const auto low = static_cast<Code>(table[static_cast<uint8_t>(std::numeric_limits<Code>::min())]);
  const auto high = static_cast<Code>(table[std::numeric_limits<Code>::max()]);
  for (size_t byte = 0; byte < table.size(); ++byte) {
    if (static_cast<Code>(table[byte]) != std::min(std::max(static_cast<Code>(byte), low), high)) return {};
  }
  return [low, high](const Chunk& chunk) {
    const hn::ScalableTag<Code> d;
    const auto lows = hn::Set(d, low);
    const auto highs = hn::Set(d, high);
    map_quads<Code, Code>(chunk, [&](const Code* codes) OPSWEEP_INLINE {
      return hn::BitCast(db, hn::Clamp(hn::LoadU(d, codes), lows, highs));
    });
  };
}

/// The kernel that applies `table` to its one operand.
inline ChunkKernel lookup_kernel(const ops::ByteTable& table) {
  for (const ChunkKernel& clamp : {clamp_kernel<uint8_t>(table), clamp_kernel<int8_t>(table)}) {
    if (clamp) return clamp;
  }
  return [table](const Chunk& chunk) {
    const ByteLookup lookup(table.data());
    map_quads<uint8_t, uint8_t>(chunk,
                                [&](const uint8_t* codes) OPSWEEP_INLINE { return lookup(hn::LoadU(db, codes)); });
  };
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
