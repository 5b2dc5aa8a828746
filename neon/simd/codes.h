// Between codes and floats. Include it inside the Highway namespace.

/// A block of floats as they are, or of codes less an offset within +-65535, exactly.
template <class T>
HWY_INLINE Four<Floats> load_centred(const T* from, int32_t offset) {
  if constexpr (!std::is_integral_v<T>) {
    return load_block(from);
  } else if constexpr (HWY_ARCH_X86 != 0 || sizeof(T) > 1) {
    return apply_to_each([&](Ints codes) OPSWEEP_INLINE { return to_float(codes - splat(offset)); }, load_block(from));
  } else {
#if !HWY_ARCH_X86
    // Interleaving puts each code in the low bits of 2^23, which spares the conversion.
    constexpr uint8_t bias = std::is_signed_v<T> ? 128 : 0;
    const uint8x16_t codes = vld1q_u8(reinterpret_cast<const uint8_t*>(from)) ^ vdupq_n_u8(bias);
    const uint16x8_t low = vmovl_u8(vget_low_u8(codes));
    const uint16x8_t high = vmovl_high_u8(codes);
    const uint16x8_t top = vdupq_n_u16(0x4B00);
    const auto centred = [&](uint16x8_t bits) OPSWEEP_INLINE {
      return Floats(vreinterpretq_f32_u16(bits)) - splat(static_cast<float>((1 << 23) + bias + offset));
    };
    return {centred(vzip1q_u16(low, top)), centred(vzip2q_u16(low, top)), centred(vzip1q_u16(high, top)),
            centred(vzip2q_u16(high, top))};
#endif
  }
}

/// round(x * factor) + offset with halves to even, ready for a saturating store. NaN counts as 0.
HWY_INLINE Ints round_to_code(Floats x, Floats factor, Ints offset) {
#if HWY_ARCH_X86
  // The sum rounds, and its bits then count in steps. Those of positive floats stay in order far beyond any code.
  const Floats magic = splat(0x1.8p23F);
  const Floats sum = hn::MulAdd(x, factor, magic);
  const Ints code = hn::BitCast(di, hn::Max(sum, hn::Zero(df))) + (offset - hn::BitCast(di, magic));
  return hn::IfThenElse(hn::RebindMask(di, sum == sum), code, offset);  // NOLINT(misc-redundant-expression)
#else
  return Ints(vqaddq_s32(vcvtnq_s32_f32((x * factor).raw), offset.raw));
#endif
}

/// To nearest, for a value that is no NaN and will be saturated to 8 bits. NEON's conversion saturates by itself.
HWY_INLINE Ints round_to_byte(Floats code) { return round_to_int(HWY_ARCH_X86 ? hn::Min(code, splat(256.0F)) : code); }

/// Four vectors as one of 8-bit codes in [low, high]. Clamping after narrowing costs a quarter.
template <class Code>
HWY_INLINE Bytes narrow_between(const Four<Ints>& v, int32_t low, int32_t high) {
  const hn::ScalableTag<Code> d;
  const auto codes = hn::BitCast(d, narrow_codes<Code>(v));
  return hn::BitCast(db, hn::Clamp(codes, hn::Set(d, static_cast<Code>(low)), hn::Set(d, static_cast<Code>(high))));
}
