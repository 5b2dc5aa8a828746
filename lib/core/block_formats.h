// Where each GGUF block format keeps its codes and scales. docs/types.md lists them.
//
// Element i of a block is  d * sub_scale(run) * (code(i) - zero) - m * sub_minimum(run),  where d and m are f16s, and a
// run is the elements that share those two small integers. Only the K formats have them. mxfp4 differs: its d is a
// power of two, and its codes are 4-bit floats.
//
// This serves the reference and the fills. Kernels unpack blocks with code of their own.
#pragma once

#include <opsweep/element.h>

#include <algorithm>
#include <cstring>

namespace opsweep::blocks {

/// Some bits of one byte of a block.
struct Bits {
  std::size_t byte = 0;
  std::size_t shift = 0;
  unsigned count = 0;

  [[nodiscard]] unsigned mask() const { return (1U << count) - 1; }
  [[nodiscard]] unsigned read(const std::uint8_t* block) const { return unsigned{block[byte]} >> shift & mask(); }
  void write(std::uint8_t* block, unsigned value) const {
    block[byte] = static_cast<std::uint8_t>((block[byte] & ~(mask() << shift)) | (value & mask()) << shift);
  }
};

/// A small integer whose high bits may lie apart from its low ones. Only a whole byte can be signed.
struct Field {
  Bits low;
  Bits high{};
  bool is_signed = false;

  [[nodiscard]] int lowest() const { return is_signed ? -128 : 0; }
  [[nodiscard]] int highest() const { return lowest() + (1 << (low.count + high.count)) - 1; }
  [[nodiscard]] int read(const std::uint8_t* block) const {
    const auto bits = static_cast<int>(low.read(block) | high.read(block) << low.count);
    return bits > highest() ? bits - 256 : bits;
  }
  void write(std::uint8_t* block, int value) const {
    low.write(block, static_cast<unsigned>(value));
    high.write(block, static_cast<unsigned>(value) >> low.count);
  }
};

/// An element's real value is `scaled` - `minimum`. Both parts are exact.
struct Parts {
  double scaled;
  double minimum;
};

struct Format {
  DataType type;
  std::size_t run;
  std::size_t d_byte;  ///< m, where there is one, follows d.
  int zero;
  Field (*code)(std::size_t i);
  Field (*sub_scale)(std::size_t run) = nullptr;
  Field (*sub_minimum)(std::size_t run) = nullptr;

  /// What a code of 1 above zero adds, in the run of element i.
  [[nodiscard]] double scale(const std::uint8_t* block, std::size_t i) const {
    if (type == DataType::mxfp4) return block[0] == 255 ? NAN : detail::power_of_two(block[0] - 127);
    return half_at(block + d_byte) * (sub_scale != nullptr ? sub_scale(i / run).read(block) : 1);
  }

  [[nodiscard]] double minimum(const std::uint8_t* block, std::size_t i) const {
    return sub_minimum != nullptr ? half_at(block + d_byte + 2) * sub_minimum(i / run).read(block) : 0;
  }

  /// The number that a code stands for, before it is scaled.
  [[nodiscard]] double level(int stored) const {
    if (type != DataType::mxfp4) return stored - zero;
    constexpr std::array magnitudes{0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0};
    return magnitudes.at(static_cast<std::size_t>(stored % 8)) * (stored < 8 ? 1 : -1);
  }

  [[nodiscard]] int nearest_code(double wanted) const {
    const Field field = code(0);
    if (std::isnan(wanted)) return zero;
    if (type != DataType::mxfp4)
      return static_cast<int>(std::clamp<double>(std::rint(wanted) + zero, field.lowest(), field.highest()));
    int best = 0;
    for (int stored = 1; stored < 16; ++stored) {
      if (std::abs(level(stored) - wanted) < std::abs(level(best) - wanted)) best = stored;
    }
    return best;
  }

  /// Calls `visit(index, Parts)` for `count` elements of a tensor from `first` on. Both are whole runs.
  template <class Visit>
  void decode(const void* data, std::size_t first, std::size_t count, Visit visit) const {
    const TypeTraits& traits = traits_of(type);
    for (std::size_t start = first; start < first + count; start += run) {
      const auto* block = static_cast<const std::uint8_t*>(data) + start / traits.block_elements * traits.block_bytes;
      const std::size_t within = start % traits.block_elements;
      const double run_scale = scale(block, within);
      const double run_minimum = minimum(block, within);
      for (std::size_t i = 0; i < run; ++i)
        visit(start + i, Parts{run_scale * level(code(within + i).read(block)), run_minimum});
    }
  }

 private:
  static double half_at(const std::uint8_t* at) {
    std::uint16_t bits = 0;
    std::memcpy(&bits, at, sizeof(bits));
    return half_to_double(bits);
  }
};

/// The first 16 elements are the low halves of 16 bytes, and the next 16 their high halves.
constexpr Bits nibble(std::size_t first_byte, std::size_t i) { return {first_byte + i % 16, i / 16 * 4, 4}; }

/// The same with 32 bytes for each two runs.
constexpr Bits k_nibble(std::size_t first_byte, std::size_t i) {
  return {first_byte + i / 64 * 32 + i % 32, i / 32 % 2 * 4, 4};
}

/// q4_k and q5_k pack eight 6-bit scales (`Which` 0) and as many minimums (1) into 12 bytes.
template <std::size_t Which>
constexpr Field six_bits(std::size_t run) {
  if (run < 4) return {{4 + 4 * Which + run, 0, 6}};
  return {{8 + run, 4 * Which, 4}, {4 * Which + run, 6, 2}};
}

constexpr Field q6_k_code(std::size_t i) {
  const std::size_t half = i / 128;
  const std::size_t quarter = i % 128 / 32;
  return {{64 * half + quarter % 2 * 32 + i % 32, quarter / 2 * 4, 4}, {128 + 32 * half + i % 32, 2 * quarter, 2}};
}

inline constexpr std::array<Format, 7> formats{{
    {DataType::q8_0, 32, 0, 0, [](std::size_t i) { return Field{{2 + i, 0, 8}, {}, true}; }},
    {DataType::q4_0, 32, 0, 8, [](std::size_t i) { return Field{nibble(2, i)}; }},
    {DataType::q5_0, 32, 0, 16, [](std::size_t i) { return Field{nibble(6, i), {2 + i / 8, i % 8, 1}}; }},
    {DataType::mxfp4, 32, 0, 0, [](std::size_t i) { return Field{nibble(1, i)}; }},
    {DataType::q4_k, 32, 0, 0, [](std::size_t i) { return Field{k_nibble(16, i)}; }, six_bits<0>, six_bits<1>},
    {DataType::q5_k, 32, 0, 0, [](std::size_t i) { return Field{k_nibble(48, i), {16 + i % 32, i / 32, 1}}; },
     six_bits<0>, six_bits<1>},
    {DataType::q6_k, 16, 208, 32, q6_k_code, [](std::size_t run) { return Field{{192 + run, 0, 8}, {}, true}; }},
}};

/// `type` is a block format.
constexpr const Format& format_of(DataType type) {
  return formats.at(static_cast<std::size_t>(std::ranges::find(formats, type, &Format::type) - formats.begin()));
}

}  // namespace opsweep::blocks
