// Unpacks each format of weights in registers. weight_panels.h has the layout, in which a lane is a column.
//
// A format is a view of one slice, 32 weights along the depth, and has:
//   codes(i)     Four neighbouring codes in each lane, a byte each: those from 4 i on.
//   scaling(r)   What turns the codes of run r into weights. A run is the `run_length` weights that share a scale.
//   full_bytes   Whether the codes are any int8. Otherwise they are 0 to 63.
//   has_minimum  Whether a weight is code * scale - offset. Otherwise it is (code - offset) * scale.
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

/// The same bits of each of the four bytes.
HWY_INLINE Ints field_of_bytes(Ints word, size_t shift, uint32_t mask) {
  return hn::ShiftRightSame(word, static_cast<int>(shift)) & in_each_byte(mask);
}

template <DataType Type>
class SliceView {
 public:
  static constexpr size_t run_length = 32;
  static constexpr bool full_bytes = false;
  static constexpr bool has_minimum = false;

  HWY_INLINE SliceView(const PanelView& panel, size_t slice)
      : within(slice % layout.slices),
        panel_(panel),
        slice_(slice),
        block_(panel.blocks + slice / layout.slices * panel_block_bytes(layout, lanes)) {}

  /// A slice's share of a block, some way ahead.
  HWY_INLINE void prefetch() const {
    constexpr size_t share = panel_block_bytes(layout, lanes) / layout.slices;
    for (size_t byte = 0; byte < share; byte += cache_line_bytes)
      prefetch_cache_line(block_, within * share + byte + prefetch_bytes);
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
  static constexpr bool full_bytes = true;
  [[nodiscard]] HWY_INLINE Ints codes(size_t i) const { return word(i); }
  [[nodiscard]] HWY_INLINE Scaling scaling(size_t /*run*/) const { return {short_field<Half>(), hn::Zero(df)}; }
};

struct FormatQ4 : SliceView<DataType::q4_0> {
  [[nodiscard]] HWY_INLINE Ints codes(size_t i) const { return nibbles(0, i); }
  [[nodiscard]] HWY_INLINE Scaling scaling(size_t /*run*/) const { return {short_field<Half>(), splat(8.0F)}; }
};

struct FormatQ5 : SliceView<DataType::q5_0> {
  [[nodiscard]] HWY_INLINE Ints codes(size_t i) const {
    // The product puts four bits, one for each code, into bit 4 of each byte.
    const Ints fifth_bits = hn::ShiftRightSame(word(0), static_cast<int>(4 * i)) & splat(15);
    return nibbles(1, i) | ((fifth_bits * splat(0x02040810)) & in_each_byte(16));
  }
  [[nodiscard]] HWY_INLINE Scaling scaling(size_t /*run*/) const { return {short_field<Half>(), splat(16.0F)}; }
};

/// A table gives twice each value, plus 12.
struct FormatMxfp4 : SliceView<DataType::mxfp4> {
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
  static constexpr bool has_minimum = true;

  [[nodiscard]] HWY_INLINE Ints codes(size_t i) const {
    const size_t j = Base::within;
    const Ints low = field_of_bytes(Base::word((Type == DataType::q5_k ? 12 : 4) + j / 2 * 8 + i), j % 2 * 4, 15);
    return Type == DataType::q5_k ? low | hn::ShiftLeft<4>(field_of_bytes(Base::word(4 + i), j, 1)) : low;
  }

  [[nodiscard]] HWY_INLINE Scaling scaling(size_t /*run*/) const {
    const Ints halves = Base::word(0);
    return {from_low_half(halves) * six_bits(0), from_low_half(hn::ShiftRight<16>(halves)) * six_bits(1)};
  }

 private:
  [[nodiscard]] HWY_INLINE Floats six_bits(size_t which) const {
    const auto shift = static_cast<int>(Base::within % 4 * 8);
    const Ints byte = hn::ShiftRightSame(Base::word(1 + which), shift);
    if (Base::within < 4) return to_float(byte & splat(63));
    const Ints low = hn::ShiftRightSame(Base::word(3), shift + 4 * static_cast<int>(which)) & splat(15);
    return to_float(low | (hn::ShiftRight<2>(byte) & splat(48)));
  }
};

struct FormatQ6K : SliceView<DataType::q6_k> {
  static constexpr size_t run_length = 16;

  [[nodiscard]] HWY_INLINE Ints codes(size_t i) const {
    const size_t half = within / 4;
    const size_t quarter = within % 4;
    const Ints high = field_of_bytes(word(32 + 8 * half + i), 2 * quarter, 3);
    return field_of_bytes(word(16 * half + quarter % 2 * 8 + i), quarter / 2 * 4, 15) | hn::ShiftLeft<4>(high);
  }

  [[nodiscard]] HWY_INLINE Scaling scaling(size_t run) const {
    const size_t byte = 2 * within + run;
    const Ints scale = hn::ShiftRight<24>(hn::ShiftLeftSame(word(48 + byte / 4), static_cast<int>(24 - byte % 4 * 8)));
    return {short_field<Half>() * to_float(scale), splat(32.0F)};
  }
};

/// Groups of 16, or of whole slices.
template <size_t RunLength>
struct FormatUint4 : SliceView<DataType::uint4> {
  static constexpr size_t run_length = RunLength;
  [[nodiscard]] HWY_INLINE Ints codes(size_t i) const { return nibbles(0, i); }
  [[nodiscard]] HWY_INLINE Scaling scaling(size_t run) const { return group_at(run * RunLength); }
};

struct FormatInt8 : SliceView<DataType::qasymm8_signed> {
  static constexpr bool full_bytes = true;
  [[nodiscard]] HWY_INLINE Ints codes(size_t i) const { return word(i); }
  [[nodiscard]] HWY_INLINE Scaling scaling(size_t /*run*/) const { return group_at(0); }
};

/// Weight `byte` of the four whose codes are in `codes`.
template <class Format>
HWY_INLINE Floats weight_of(Ints codes, size_t byte, const Scaling& scaling) {
  const auto shift = static_cast<int>(8 * byte);
  const Floats code = to_float(Format::full_bytes ? hn::ShiftRight<24>(hn::ShiftLeftSame(codes, 24 - shift))
                                                  : hn::ShiftRightSame(codes, shift) & splat(0xFF));
  return Format::has_minimum ? hn::MulSub(code, scaling.scale, scaling.offset)
                             : (code - scaling.offset) * scaling.scale;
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
