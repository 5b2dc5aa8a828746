// A table of 256 bytes, held in registers. Include it inside the Highway namespace, after chunks.h.

class ByteLookup {
 public:
#if !HWY_ARCH_X86
  HWY_INLINE explicit ByteLookup(const uint8_t* table)
      : parts_{vld1q_u8_x4(table), vld1q_u8_x4(table + 64), vld1q_u8_x4(table + 128), vld1q_u8_x4(table + 192)} {}

  /// TBX keeps a lane whose index is beyond its 64 bytes.
  HWY_INLINE Bytes operator()(Bytes index) const {
    uint8x16_t found = vqtbl4q_u8(parts_.a, index.raw);
    found = vqtbx4q_u8(found, parts_.b, index.raw ^ vdupq_n_u8(64));
    found = vqtbx4q_u8(found, parts_.c, index.raw ^ vdupq_n_u8(128));
    return Bytes(vqtbx4q_u8(found, parts_.d, index.raw ^ vdupq_n_u8(192)));
  }

 private:
  struct {
    uint8x16x4_t a, b, c, d;
  } parts_;
#elif HWY_TARGET <= HWY_AVX3
  HWY_INLINE explicit ByteLookup(const uint8_t* table)
      : parts_{hn::LoadU(db, table), hn::LoadU(db, table + 64), hn::LoadU(db, table + 128),
               hn::LoadU(db, table + 192)} {}

#if HWY_TARGET <= HWY_AVX3_DL
  /// vpermi2b reads seven bits of the index, and the eighth picks the half.
  HWY_INLINE Bytes operator()(Bytes index) const {
    return Bytes{_mm512_mask_blend_epi8(_mm512_movepi8_mask(index.raw),
                                        _mm512_permutex2var_epi8(parts_.a.raw, index.raw, parts_.b.raw),
                                        _mm512_permutex2var_epi8(parts_.c.raw, index.raw, parts_.d.raw))};
  }
#else
  /// As 128 words: the even bytes and the odd ones each find their word, and their lowest bit then picks its byte.
  HWY_INLINE Bytes operator()(Bytes index) const {
    const auto words = [&](__m512i word_index) OPSWEEP_INLINE {
      return _mm512_mask_blend_epi16(_mm512_test_epi16_mask(word_index, _mm512_set1_epi16(64)),
                                     _mm512_permutex2var_epi16(parts_.a.raw, word_index, parts_.b.raw),
                                     _mm512_permutex2var_epi16(parts_.c.raw, word_index, parts_.d.raw));
    };
    const Bytes picks =
        hn::OrAnd(Bytes{_mm512_set4_epi32(0x0E0E0C0C, 0x0A0A0808, 0x06060404, 0x02020000)}, index, hn::Set(db, 1));
    const __m512i even = _mm512_shuffle_epi8(words(_mm512_srli_epi16(index.raw, 1)), picks.raw);
    return Bytes{_mm512_mask_shuffle_epi8(even, 0xAAAAAAAAAAAAAAAA, words(_mm512_srli_epi16(index.raw, 9)), picks.raw)};
  }
#endif

 private:
  Four<Bytes> parts_;
#else
  HWY_INLINE explicit ByteLookup(const uint8_t* table) {
    for (size_t row = 0; row < 16; ++row) {
      changes_[row] = hn::LoadDup128(db, table + 16 * row);
      if (row % 8 != 0) changes_[row] ^= hn::LoadDup128(db, table + 16 * (row - 1));
    }
  }

  /// pshufb gives 0 for a negative index. In each half of the table the index falls by 16 a row, so the changes from
  /// row to row add up as far as its own, and it is negative throughout the other half.
  HWY_INLINE Bytes operator()(Bytes index) const {
    const hn::ScalableTag<int8_t> d;
    Bytes found = hn::Zero(db);
    for (size_t half = 0; half < 2; ++half) {
      auto falling = hn::BitCast(d, index ^ hn::Set(db, static_cast<uint8_t>(128 * half)));
      for (size_t row = 8 * half; row < 8 * half + 8; ++row) {
        found ^= hn::TableLookupBytesOr0(changes_[row], hn::BitCast(db, falling));
        falling = hn::SaturatedSub(falling, hn::Set(d, 16));
      }
    }
    return found;
  }

 private:
  std::array<Bytes, 16> changes_;
#endif
};

/// The kernel of a table that only clamps codes of this type, as that of relu often does; else empty.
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
    map_blocks<Code, Code>(chunk, [&](const Code* codes) OPSWEEP_INLINE {
      return hn::BitCast(db, hn::Clamp(hn::LoadU(d, codes), lows, highs));
    });
  };
}

/// The kernel of any function from 8 bits to 8 bits.
inline ChunkKernel lookup_kernel(const ops::ByteTable& table) {
  for (const ChunkKernel& clamp : {clamp_kernel<uint8_t>(table), clamp_kernel<int8_t>(table)}) {
    if (clamp) return clamp;
  }
  return [table](const Chunk& chunk) {
    const ByteLookup lookup(table.data());
    map_blocks<uint8_t, uint8_t>(chunk,
                                 [&](const uint8_t* codes) OPSWEEP_INLINE { return lookup(hn::LoadU(db, codes)); });
  };
}
