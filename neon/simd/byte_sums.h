// Sums of unsigned bytes, kept narrow for as long as they fit. Included by a kernel, inside its namespace.

inline constexpr hn::ScalableTag<uint16_t> dw;
using Words = hn::Vec<hn::ScalableTag<uint16_t>>;

HWY_INLINE Four<Ints> widen_bytes(Bytes v) {
  HWY_ALIGN std::array<uint8_t, block> bytes;
  hn::Store(v, db, bytes.data());
  return load_block(bytes.data());
}

/// A sum for each lane, of up to 257 vectors.
class ByteLaneSums {
 public:
  HWY_INLINE ByteLaneSums() : low_(hn::Zero(dw)), high_(hn::Zero(dw)) {}

  HWY_INLINE void add(Bytes v) {
#if HWY_ARCH_X86
    const hn::Half<hn::ScalableTag<uint8_t>> half;
    low_ += hn::PromoteTo(dw, hn::LowerHalf(half, v));
    high_ += hn::PromoteTo(dw, hn::UpperHalf(half, v));
#else
    low_ = Words(vaddw_u8(low_.raw, vget_low_u8(v.raw)));
    high_ = Words(vaddw_high_u8(high_.raw, v.raw));
#endif
  }

  [[nodiscard]] HWY_INLINE Four<Ints> sums() const {
    const Narrow<uint16_t> half;
    return {hn::PromoteTo(di, hn::LowerHalf(half, low_)), hn::PromoteTo(di, hn::UpperHalf(half, low_)),
            hn::PromoteTo(di, hn::LowerHalf(half, high_)), hn::PromoteTo(di, hn::UpperHalf(half, high_))};
  }

 private:
  Words low_;
  Words high_;
};

/// Lanes that add up to the sum of every byte of up to 128 vectors.
class ByteTotal {
 public:
  HWY_INLINE ByteTotal() : sums_(hn::Zero(di)) {}

#if HWY_ARCH_X86
  HWY_INLINE void add(Bytes v) { sums_ += hn::BitCast(di, hn::SumsOf8(v)); }
  [[nodiscard]] HWY_INLINE Ints sums() const { return sums_; }
#else
  HWY_INLINE void add(Bytes v) { sums_ = hn::BitCast(di, Words(vpadalq_u8(hn::BitCast(dw, sums_).raw, v.raw))); }
  [[nodiscard]] HWY_INLINE Ints sums() const {
    return Ints(vreinterpretq_s32_u32(vpaddlq_u16(hn::BitCast(dw, sums_).raw)));
  }
#endif

 private:
  Ints sums_;
};
