// x86's matrix instructions, AMX, and a twin in plain C++ that lets the kernels' logic be tested on any x86.
//
// There are eight tile registers. Here 0 to 3 hold sums, 4 and 5 left matrices, and 6 and 7 right ones:
//
//   sums   [16 rows][lanes], of int32 or float
//   left   [16 rows][DepthBytes], of int8 or bf16
//   right  [DepthBytes / 4][lanes][4 bytes]: a lane's word has consecutive terms of one column
//
// A thread calls `configure` before it uses any, and `release` when it is done. Strides are in bytes.
#if defined(OPSWEEP_NEON_SIMD_AMX_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SIMD_AMX_H
#undef OPSWEEP_NEON_SIMD_AMX_H
#else
#define OPSWEEP_NEON_SIMD_AMX_H
#endif

#include <array>
#include <bit>
#include <cstring>
#include <type_traits>

#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

inline constexpr size_t amx_rows = 16;
/// A row of sums is a vector, and every processor with AMX takes this target.
inline constexpr bool may_have_amx = HWY_ARCH_X86 != 0 && HWY_TARGET <= HWY_AVX3_DL;

template <size_t DepthBytes>
struct TileShapes {
  static constexpr size_t rows(size_t tile) { return tile < 6 ? amx_rows : DepthBytes / 4; }
  static constexpr size_t row_bytes(size_t tile) { return tile / 2 == 2 ? DepthBytes : 4 * lanes; }
};

template <size_t DepthBytes>
struct AmxTiles {
  static inline thread_local std::array<uint8_t, 64> found;

  static void configure() {
    static constexpr std::array<uint8_t, 64> configuration = [] {
      std::array<uint8_t, 64> bytes{1};
      for (size_t tile = 0; tile < 8; ++tile) {
        bytes[16 + 2 * tile] = static_cast<uint8_t>(TileShapes<DepthBytes>::row_bytes(tile));
        bytes[48 + tile] = static_cast<uint8_t>(TileShapes<DepthBytes>::rows(tile));
      }
      return bytes;
    }();
    asm volatile("sttilecfg %0\n\tldtilecfg %1" : "=m"(found) : "m"(configuration));
  }
  /// Other libraries, such as ggml, configure a thread only once. As a rule none has, and this frees the registers.
  static void release() { asm volatile("ldtilecfg %0" : : "m"(found)); }

  template <size_t Tile>
  static HWY_INLINE void zero() {
    asm volatile("tilezero %%tmm%c0" : : "i"(Tile));
  }
  /// `Streamed` hints that the L1 cache should not keep it.
  template <size_t Tile, bool Streamed = false>
  static HWY_INLINE void load(const void* from, size_t stride) {
    if (Streamed) asm volatile("tileloaddt1 (%1,%2,1), %%tmm%c0" : : "i"(Tile), "r"(from), "r"(stride) : "memory");
    if (!Streamed) asm volatile("tileloadd (%1,%2,1), %%tmm%c0" : : "i"(Tile), "r"(from), "r"(stride) : "memory");
  }
  template <size_t Tile>
  static HWY_INLINE void store(void* to, size_t stride) {
    asm volatile("tilestored %%tmm%c0, (%1,%2,1)" : : "i"(Tile), "r"(to), "r"(stride) : "memory");
  }
  /// It reads a subnormal bf16 as 0.
  template <class Factor, size_t Sums, size_t Left, size_t Right>
  static HWY_INLINE void add_product() {
    if constexpr (std::is_same_v<Factor, int8_t>) {
      asm volatile("tdpbssd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(Left), "i"(Right));
    } else {
      asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(Left), "i"(Right));
    }
  }
};

template <size_t DepthBytes>
class PlainTiles {
 public:
  static void configure() {}
  static void release() {}

  template <size_t Tile>
  static void zero() {
    registers()[Tile] = {};
  }
  template <size_t Tile, bool Streamed = false>
  static HWY_NOINLINE void load(const void* from, size_t stride) {
    for (size_t row = 0; row < Shapes::rows(Tile); ++row)
      std::memcpy(&registers()[Tile][row], static_cast<const std::byte*>(from) + row * stride, Shapes::row_bytes(Tile));
  }
  template <size_t Tile>
  static HWY_NOINLINE void store(void* to, size_t stride) {
    for (size_t row = 0; row < Shapes::rows(Tile); ++row)
      std::memcpy(static_cast<std::byte*>(to) + row * stride, &registers()[Tile][row], Shapes::row_bytes(Tile));
  }
  template <class Factor, size_t Sums, size_t Left, size_t Right>
  static void add_product() {
    add_product<Factor>(registers()[Sums], registers()[Left], registers()[Right]);
  }

 private:
  using Shapes = TileShapes<DepthBytes>;
  using Register = std::array<std::array<uint32_t, 16>, amx_rows>;

  static std::array<Register, 8>& registers() {
    static thread_local std::array<Register, 8> all;
    return all;
  }

  template <class Factor>
  static uint32_t add_word(uint32_t sum, uint32_t left, uint32_t right) {
    if constexpr (std::is_same_v<Factor, int8_t>) {
      for (uint32_t bit = 0; bit < 32; bit += 8)
        sum += static_cast<uint32_t>(static_cast<int8_t>(left >> bit) * static_cast<int8_t>(right >> bit));
      return sum;
    } else {
      const auto upper = [](uint32_t pair) { return std::bit_cast<float>(pair & 0xFFFF0000U); };
      return std::bit_cast<uint32_t>(std::bit_cast<float>(sum) + upper(left << 16U) * upper(right << 16U) +
                                     upper(left) * upper(right));
    }
  }

  template <class Factor>
  static HWY_NOINLINE void add_product(Register& sums, const Register& left, const Register& right) {
    for (size_t row = 0; row < amx_rows; ++row) {
      for (size_t k = 0; k < DepthBytes / 4; ++k) {
        for (size_t lane = 0; lane < lanes; ++lane)
          sums[row][lane] = add_word<Factor>(sums[row][lane], left[row][k], right[k][lane]);
      }
    }
  }
};

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
