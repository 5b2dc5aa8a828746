// Unpacks each format of weights in registers. weight_panels.h has the layout, in which a lane is a column.
//
// A format is a view of one slice, 32 weights along the depth, and has:
//   codes(i)     Four neighbouring codes in each lane, a byte each: those from 4 i on.
//   scaling(r)   What turns the codes of run r into weights. A run is the `run_length` weights that share a scale.
//   largest      The codes are 0 to this, or for 128, any int8.
//   offset_kind  How the offset enters a weight. If it is `fixed`, it is `fixed_offset`.
//   short_scale  A scale has at most 22 significant bits and is below 2^100, so its product with `magic` is exact.
#if defined(OPSWEEP_NEON_WEIGHT_FORMATS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_WEIGHT_FORMATS_H
#undef OPSWEEP_NEON_WEIGHT_FORMATS_H
#else
#define OPSWEEP_NEON_WEIGHT_FORMATS_H
#endif

#include <algorithm>

#include "neon/simd/simd.h"
#include "neon/weight_panels.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

enum class OffsetKind {
  fixed,    ///< (code - offset) * scale, with one offset for the whole format.
  own,      ///< The same, with an offset for each run.
  minimum,  ///< code * scale - offset.
};

struct Scaling {
  Floats scale;
  Floats offset;
};

/// Where a panel's weights are.
struct PanelView {
  const std::byte* blocks;
  const float* groups;
  unsigned group_shift;
};

/// `mask` in each of the four bytes.
HWY_INLINE Ints in_each_byte(uint32_t mask) { return splat(static_cast<int32_t>(mask * 0x01010101U)); }

// Unlike Highway's shifts, these become the quicker instructions with an immediate once a loop is unrolled.
using PlainInts = int32_t __attribute__((vector_size(4 * lanes)));
HWY_INLINE Ints shifted_right(Ints v, size_t bits) {
  return Ints{reinterpret_cast<decltype(v.raw)>(reinterpret_cast<PlainInts>(v.raw) >> static_cast<int>(bits))};
}
HWY_INLINE Ints shifted_left(Ints v, size_t bits) {
  return Ints{reinterpret_cast<decltype(v.raw)>(reinterpret_cast<PlainInts>(v.raw) << static_cast<int>(bits))};
}

/// The same bits of each of the four bytes.
HWY_INLINE Ints field_of_bytes(Ints word, size_t shift, uint32_t mask) {
#if !HWY_ARCH_X86
  // NEON can shift bytes, and then the top bits need no mask.
  if (__builtin_constant_p(shift) && shift == 4 && mask == 15)
    return hn::BitCast(di, hn::ShiftRight<4>(hn::BitCast(db, word)));
#endif
  return shifted_right(word, shift) & in_each_byte(mask);
}

/// Likewise, but the bits then stand above a nibble.
HWY_INLINE Ints moved_to_bit_4(Ints word, size_t shift, uint32_t mask) {
  return (shift < 4 ? shifted_left(word, 4 - shift) : shifted_right(word, shift - 4)) & in_each_byte(mask << 4U);
}

/// Six bits in each byte, from the top two of three words. The first word has the lowest.
HWY_INLINE Ints top_bit_pairs(Ints low, Ints middle, Ints high) {
#if HWY_ARCH_X86
  return field_of_bytes(low, 6, 0x03) | field_of_bytes(middle, 4, 0x0C) | field_of_bytes(high, 2, 0x30);
#else
  const uint8x16_t upper = vsriq_n_u8(hn::BitCast(db, high).raw, hn::BitCast(db, middle).raw, 2);
  return hn::BitCast(di, Bytes(vshrq_n_u8(vsriq_n_u8(upper, hn::BitCast(db, low).raw, 4), 2)));
#endif
}

/// One of the four bytes of each lane, as unsigned.
HWY_INLINE Ints byte_of(Ints word, size_t byte) {
  // An index with its top bit set gives 0.
  alignas(16) static constexpr uint32_t first_bytes[4]{0x80808000, 0x80808004, 0x80808008, 0x8080800C};
  const auto indices = hn::LoadDup128(du, first_bytes) + hn::Set(du, static_cast<uint32_t>(byte));
  return hn::BitCast(di, hn::TableLookupBytesOr0(hn::BitCast(db, word), hn::BitCast(db, indices)));
}

template <DataType Type>
class SliceView {
 public:
  static constexpr size_t run_length = 32;
  static constexpr size_t largest = 15;
  static constexpr OffsetKind offset_kind = OffsetKind::fixed;
  static constexpr int32_t fixed_offset = 0;
  static constexpr bool short_scale = is_block_format(Type) && Type != DataType::mxfp4;
  static constexpr size_t block_slices = ops::block_words(Type).slices;

  HWY_INLINE SliceView(const PanelView& panel, size_t block, size_t slice_in_block)
      : within(slice_in_block),
        panel_(panel),
        slice_(block * block_slices + slice_in_block),
        block_(panel.blocks + block * panel_block_bytes(layout, lanes)) {}

  /// A slice's share of a block, some way ahead.
  template <int Level = 1>
  HWY_INLINE void prefetch() const {
    constexpr size_t share = panel_block_bytes(layout, lanes) / layout.slices;
    OPSWEEP_UNROLL for (size_t byte = 0; byte < share; byte += cache_line_bytes)
        prefetch_cache_line<Level>(block_, within * share + byte + (Level == 1 ? 1 : 4) * prefetch_bytes);
  }

 protected:
  static constexpr ops::BlockWords layout = ops::block_words(Type);

  [[nodiscard]] HWY_INLINE Ints word(size_t i) const {
    return load(reinterpret_cast<const int32_t*>(block_) + i * lanes);
  }
  template <class T>
  [[nodiscard]] HWY_INLINE auto short_field() const {
    return load(reinterpret_cast<const T*>(block_ + 4 * layout.words * lanes));
  }

  /// The first 16 codes are the low halves of four words' bytes, and the rest their high halves.
  [[nodiscard]] HWY_INLINE Ints nibbles(size_t first_word, size_t i) const {
    return field_of_bytes(word(first_word + i % 4), i / 4 * 4, 15);
  }

  /// For the formats whose scales are inputs of their own. `k` counts from the start of the slice.
  [[nodiscard]] HWY_INLINE Scaling group_at(size_t k) const {
    const float* group = panel_.groups + ((slice_ * ops::slice_elements + k) >> panel_.group_shift) * 2 * lanes;
    return {load(group), load(group + lanes)};
  }

  size_t within;  ///< The slice's place in its block.

 private:
  const PanelView& panel_;
  size_t slice_;
  const std::byte* block_;
};

// The formats are aggregates, because GCC compiles an inherited constructor without the target's instructions.

struct FormatQ8 : SliceView<DataType::q8_0> {
  static constexpr size_t largest = 128;
  [[nodiscard]] HWY_INLINE Ints codes(size_t i) const { return word(i); }
  [[nodiscard]] HWY_INLINE Scaling scaling(size_t /*run*/) const { return {short_field<Half>(), hn::Zero(df)}; }
};

struct FormatQ4 : SliceView<DataType::q4_0> {
  static constexpr int32_t fixed_offset = 8;
  [[nodiscard]] HWY_INLINE Ints codes(size_t i) const { return nibbles(0, i); }
  [[nodiscard]] HWY_INLINE Scaling scaling(size_t /*run*/) const { return {short_field<Half>(), splat(8.0F)}; }
};

/// place_block has put the fifth bits of word i's codes in bit i of each byte.
struct FormatQ5 : SliceView<DataType::q5_0> {
  static constexpr size_t largest = 31;
  static constexpr int32_t fixed_offset = 16;
  [[nodiscard]] HWY_INLINE Ints codes(size_t i) const { return nibbles(1, i) | moved_to_bit_4(word(0), i, 1); }
  [[nodiscard]] HWY_INLINE Scaling scaling(size_t /*run*/) const { return {short_field<Half>(), splat(16.0F)}; }
};

/// A table gives twice each value, plus 12.
struct FormatMxfp4 : SliceView<DataType::mxfp4> {
  static constexpr size_t largest = 24;
  static constexpr int32_t fixed_offset = 12;
  [[nodiscard]] HWY_INLINE Ints codes(size_t i) const {
    alignas(16) static constexpr uint8_t table[16]{12, 13, 14, 15, 16, 18, 20, 24, 12, 11, 10, 9, 8, 6, 4, 0};
    return hn::BitCast(di, hn::TableLookupBytes(hn::LoadDup128(db, table), hn::BitCast(db, nibbles(0, i))));
  }
  [[nodiscard]] HWY_INLINE Scaling scaling(size_t /*run*/) const {
    // The byte is a float's exponent, but for 0, whose 2^-127 is subnormal.
    const Ints bits = hn::Max(hn::ShiftLeft<23>(short_field<uint16_t>()), splat(1 << 22));
    return {hn::BitCast(df, bits) * splat(0.5F), splat(12.0F)};
  }
};

/// q4_k and q5_k. Word 0 has two f16s, and words 1 to 3 the 6-bit scales and minimums.
template <DataType Type, class Base = SliceView<Type>>
struct FormatK : Base {
  static constexpr size_t largest = Type == DataType::q5_k ? 31 : 15;
  static constexpr OffsetKind offset_kind = OffsetKind::minimum;

  [[nodiscard]] HWY_INLINE Ints codes(size_t i) const {
    const size_t j = Base::within;
    const Ints low = field_of_bytes(Base::word((Type == DataType::q5_k ? 12 : 4) + j / 2 * 8 + i), j % 2 * 4, 15);
    return Type == DataType::q5_k ? low | moved_to_bit_4(Base::word(4 + i), j, 1) : low;
  }

  [[nodiscard]] HWY_INLINE Scaling scaling(size_t /*run*/) const {
    const Ints halves = Base::word(0);
    return {from_low_half(halves) * six_bits(0), from_low_half(hn::ShiftRight<16>(halves)) * six_bits(1)};
  }

 private:
  [[nodiscard]] HWY_INLINE Floats six_bits(size_t which) const {
    const Ints own = Base::word(1 + which);
    const Ints four = Base::within < 4 ? own & in_each_byte(63)
                                       : field_of_bytes(Base::word(3), 4 * which, 15) | moved_to_bit_4(own, 6, 3);
    return to_float(byte_of(four, Base::within % 4));
  }
};

/// place_block has put each run's codes in three words.
struct FormatQ6K : SliceView<DataType::q6_k> {
  static constexpr size_t run_length = 16;
  static constexpr size_t largest = 63;
  static constexpr int32_t fixed_offset = 32;

  [[nodiscard]] HWY_INLINE Ints codes(size_t i) const {
    const size_t first = 6 * within + i / 4 * 3;
    if (i % 4 < 3) return word(first + i % 4) & in_each_byte(63);
    return top_bit_pairs(word(first), word(first + 1), word(first + 2));
  }

  [[nodiscard]] HWY_INLINE Scaling scaling(size_t run) const {
    const size_t byte = 2 * within + run;
    const Ints scale = hn::ShiftRight<24>(shifted_left(word(48 + byte / 4), 24 - byte % 4 * 8));
    return {short_field<Half>() * to_float(scale), splat(32.0F)};
  }
};

/// Groups of 16, or of whole slices.
template <size_t RunLength>
struct FormatUint4 : SliceView<DataType::uint4> {
  static constexpr size_t run_length = RunLength;
  static constexpr OffsetKind offset_kind = OffsetKind::own;
  [[nodiscard]] HWY_INLINE Ints codes(size_t i) const { return nibbles(0, i); }
  [[nodiscard]] HWY_INLINE Scaling scaling(size_t run) const { return group_at(run * RunLength); }
};

struct FormatInt8 : SliceView<DataType::qasymm8_signed> {
  static constexpr OffsetKind offset_kind = OffsetKind::own;
  static constexpr size_t largest = 128;
  [[nodiscard]] HWY_INLINE Ints codes(size_t i) const { return word(i); }
  [[nodiscard]] HWY_INLINE Scaling scaling(size_t /*run*/) const { return group_at(0); }
};

/// Weight `byte` of the four whose codes are in `codes`.
template <class Format>
HWY_INLINE Floats weight_of(Ints codes, size_t byte, const Scaling& scaling) {
  const Floats code = to_float(Format::largest == 128 ? hn::ShiftRight<24>(shifted_left(codes, 24 - 8 * byte))
                                                      : shifted_right(codes, 8 * byte) & splat(0xFF));
  return Format::offset_kind == OffsetKind::minimum ? hn::MulSub(code, scaling.scale, scaling.offset)
                                                    : (code - scaling.offset) * scaling.scale;
}

/// A run's product in steps of the activations, from the exact sum of its codes' products and the sum of the
/// activations' codes. A fixed offset must have been taken away already.
template <OffsetKind Kind>
HWY_INLINE Floats scaled_dot(Floats dot, const Scaling& scaling, Floats code_sum) {
  if (Kind == OffsetKind::fixed) return dot * scaling.scale;
  return Kind == OffsetKind::own ? hn::NegMulAdd(scaling.offset, code_sum, dot) * scaling.scale
                                 : hn::NegMulAdd(scaling.offset, code_sum, dot * scaling.scale);
}

/// Returns `visit.operator()<Format>()` for one of GGUF's formats.
template <class Visit>
auto with_block_format(DataType type, Visit visit) {
  switch (type) {
    case DataType::q8_0: return visit.template operator()<FormatQ8>();
    case DataType::q4_0: return visit.template operator()<FormatQ4>();
    case DataType::q5_0: return visit.template operator()<FormatQ5>();
    case DataType::mxfp4: return visit.template operator()<FormatMxfp4>();
    case DataType::q4_k: return visit.template operator()<FormatK<DataType::q4_k>>();
    case DataType::q5_k: return visit.template operator()<FormatK<DataType::q5_k>>();
    case DataType::q6_k: return visit.template operator()<FormatQ6K>();
    default: throw Unsupported(fmt::format("the CPU kernels cannot unpack {}", name_of(type)));
  }
}

}  // namespace
}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
