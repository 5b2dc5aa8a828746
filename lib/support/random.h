#pragma once

#include <cstdint>

namespace opsweep {

/// SplitMix64's finalizer.
constexpr std::uint64_t mix_bits(std::uint64_t x) {
  x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27U)) * 0x94D049BB133111EB;
  return x ^ (x >> 31U);
}

/// Counter-based: a draw depends on the key and its index alone, on every platform and in any order.
class Random {
 public:
  explicit constexpr Random(std::uint64_t key) : key_(mix_bits(key)) {}

  /// An unrelated sequence.
  [[nodiscard]] constexpr Random stream(std::uint64_t number) const { return Random(~key_ + number); }

  [[nodiscard]] constexpr std::uint64_t bits(std::uint64_t index) const {
    return mix_bits(key_ + (index + 1) * 0x9E3779B97F4A7C15);
  }

  /// In [low, high).
  [[nodiscard]] constexpr double real(std::uint64_t index, double low = 0, double high = 1) const {
    return low + static_cast<double>(static_cast<std::int64_t>(bits(index) >> 11U)) * 0x1p-53 * (high - low);
  }

  /// In [low, high], for up to 2^32 values.
  [[nodiscard]] constexpr std::int64_t integer(std::uint64_t index, std::int64_t low, std::int64_t high) const {
    return low + static_cast<std::int64_t>(((bits(index) >> 32U) * static_cast<std::uint64_t>(high - low + 1)) >> 32U);
  }

  /// In [0, count).
  [[nodiscard]] constexpr std::uint64_t below(std::uint64_t index, std::uint64_t count) const {
    return bits(index) % count;
  }

 private:
  std::uint64_t key_;
};

}  // namespace opsweep
