// How the elements of each type lie in memory. A codec reads element `index` as a double, which holds every type
// exactly, and writes one, rounding to nearest with halves to even.
//
// Namespace `detail` is no part of the stable API.
#pragma once

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace opsweep::detail {

constexpr double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52U);
}

/// Writing saturates, and stores NaN as 0.
template <class Stored>
struct IntegerCodec {
  static constexpr Stored lowest = std::numeric_limits<Stored>::lowest();
  static constexpr Stored highest = std::numeric_limits<Stored>::max();

  static double load(const void* data, std::size_t index) { return static_cast<const Stored*>(data)[index]; }

  static void store(void* data, std::size_t index, double value) {
    Stored code = value < 0 ? lowest : highest;
    if (value >= lowest && value <= highest) code = static_cast<Stored>(std::rint(value));
    static_cast<Stored*>(data)[index] = std::isnan(value) ? 0 : code;
  }
};

/// An IEEE-style float in the unsigned type `Bits`: a sign, an exponent and a fraction, with subnormals and NaN.
/// Without infinities, the top exponent holds numbers too, and only its last fraction is NaN, which overflow gives.
template <class Bits, unsigned ExponentBits, bool HasInfinity = true>
struct FloatCodec {
  static constexpr unsigned sign_bit = 8 * sizeof(Bits) - 1;
  static constexpr unsigned fraction_bits = sign_bit - ExponentBits;
  static constexpr int precision = fraction_bits + 1;
  static constexpr int bias = (1 << (ExponentBits - 1)) - 1;
  static constexpr int max_exponent = HasInfinity ? bias : bias + 1;
  static constexpr int min_exponent = 1 - bias;
  static constexpr double highest = (2 - power_of_two((HasInfinity ? 1 : 2) - precision)) * power_of_two(max_exponent);

  static double decode(Bits bits) {
    const std::uint64_t exponent = (bits >> fraction_bits) & all_ones;
    const std::uint64_t fraction = bits & last_fraction;
    const bool special = exponent == all_ones && (HasInfinity || fraction == last_fraction);
    const std::uint64_t widened = special ? 2047 : exponent + 1023 - bias;
    const double magnitude = exponent == 0 ? static_cast<double>(fraction) * power_of_two(min_exponent + 1 - precision)
                                           : std::bit_cast<double>(widened << 52U | fraction << dropped_bits);
    return std::bit_cast<double>(std::bit_cast<std::uint64_t>(magnitude) | std::uint64_t{bits} >> sign_bit << 63U);
  }

  static Bits encode(double value) {
    constexpr double smallest_normal = power_of_two(min_exponent);
    constexpr std::uint64_t overflow = all_ones << fraction_bits | (HasInfinity ? 0 : last_fraction);
    constexpr std::uint64_t quiet_nan = overflow | 1ULL << (fraction_bits - 1);
    const std::uint64_t sign = std::signbit(value) ? 1ULL << sign_bit : 0;
    const double magnitude = std::abs(value);
    // The code of an overflow follows that of `highest`, so up to the halfway point rounding finds the right one.
    if (!(magnitude <= highest + power_of_two(max_exponent - precision)))
      return static_cast<Bits>(sign | (std::isnan(value) ? quiet_nan : overflow));
    // Adding 2^(exponent + dropped_bits) rounds at this precision, and leaves the significand in the low bits.
    const auto exponent =
        std::bit_cast<std::uint64_t>(magnitude < smallest_normal ? smallest_normal : magnitude) >> 52U;
    const auto sum = std::bit_cast<std::uint64_t>(magnitude + std::bit_cast<double>((exponent + dropped_bits) << 52U));
    const std::uint64_t significand = sum & ((4ULL << fraction_bits) - 1);
    return static_cast<Bits>(sign | (((exponent - (1023 + min_exponent)) << fraction_bits) + significand));
  }

  static double load(const void* data, std::size_t index) { return decode(static_cast<const Bits*>(data)[index]); }
  static void store(void* data, std::size_t index, double value) { static_cast<Bits*>(data)[index] = encode(value); }

 private:
  static constexpr std::uint64_t all_ones = (1ULL << ExponentBits) - 1;
  static constexpr std::uint64_t last_fraction = (1ULL << fraction_bits) - 1;
  static constexpr unsigned dropped_bits = 52 - fraction_bits;
};

/// The processor converts float32 itself.
struct Float32Codec : FloatCodec<std::uint32_t, 8> {
  static double load(const void* data, std::size_t index) { return static_cast<const float*>(data)[index]; }
  static void store(void* data, std::size_t index, double value) {
    static_cast<float*>(data)[index] = static_cast<float>(value);
  }
};

}  // namespace opsweep::detail
