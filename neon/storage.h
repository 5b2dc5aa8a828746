// From a tensor's run-time DataType to the C++ type that stores one element, which kernels take as a template argument.
#pragma once

#include <fmt/core.h>
#include <opsweep/error.h>
#include <opsweep/tensor_info.h>

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <type_traits>

#include "core/check.h"

namespace opsweep::cpu {

/// The bits of an f16. It has no arithmetic: kernels widen it to float.
struct Half {
  std::uint16_t bits;
};

/// Likewise of a bf16, and of the two 8-bit floats.
struct BrainFloat {
  std::uint16_t bits;
};
struct Float8E4M3 {
  std::uint8_t bits;
};
struct Float8E5M2 {
  std::uint8_t bits;
};

/// Not defined for a type that no CPU kernel can read.
// clang-format off
template <DataType> struct StorageOf;
template <> struct StorageOf<DataType::f32> { using Type = float; };
template <> struct StorageOf<DataType::f16> { using Type = Half; };
template <> struct StorageOf<DataType::s32> { using Type = std::int32_t; };
template <> struct StorageOf<DataType::qasymm8> { using Type = std::uint8_t; };
template <> struct StorageOf<DataType::qasymm8_signed> { using Type = std::int8_t; };
template <> struct StorageOf<DataType::qasymm16> { using Type = std::uint16_t; };
template <> struct StorageOf<DataType::qsymm16> { using Type = std::int16_t; };
template <> struct StorageOf<DataType::bf16> { using Type = BrainFloat; };
template <> struct StorageOf<DataType::f8_e4m3> { using Type = Float8E4M3; };
template <> struct StorageOf<DataType::f8_e5m2> { using Type = Float8E5M2; };
// clang-format on

/// The C++ types that the vector loads and stores know. A new one must be added to simd/memory.h as well as here.
template <class T>
concept Storage = std::is_same_v<T, float> || std::is_same_v<T, Half> || std::is_same_v<T, std::int32_t> ||
                  std::is_same_v<T, std::uint8_t> || std::is_same_v<T, std::int8_t> ||
                  std::is_same_v<T, std::uint16_t> || std::is_same_v<T, std::int16_t> ||
                  std::is_same_v<T, BrainFloat> || std::is_same_v<T, Float8E4M3> || std::is_same_v<T, Float8E5M2>;

/// Whether T stores the codes of qasymm8 or qasymm8_signed. Its size alone does not say so.
template <class T>
inline constexpr bool is_byte_code = std::is_same_v<T, std::uint8_t> || std::is_same_v<T, std::int8_t>;

/// Throws Unsupported unless `type` is one of `supported`.
inline void require_supported(DataType type, std::initializer_list<DataType> supported) {
  if (std::ranges::find(supported, type) != supported.end()) return;
  throw Unsupported(fmt::format("the CPU kernel does not take {} here (it takes: {})", name_of(type),
                                comma_list(supported, [](DataType listed) { return name_of(listed); })));
}

/// with_storage, for a `type` that is known to be listed.
template <DataType First, DataType... Rest, class Visit>
auto with_listed_storage(DataType type, Visit visit) {
  if constexpr (sizeof...(Rest) > 0) {
    if (type != First) return with_listed_storage<Rest...>(type, visit);
  }
  return visit.template operator()<typename StorageOf<First>::Type>();
}

/// Returns `visit.operator()<T>()`, where T stores `type`. Throws Unsupported if `type` is not one of `Types`.
///
///   with_storage<f32, f16>(type, [&]<class T>() -> Kernel { return Negate<T>(problem); });
template <DataType... Types, class Visit>
auto with_storage(DataType type, Visit visit) {
  require_supported(type, {Types...});
  return with_listed_storage<Types...>(type, visit);
}

/// with_storage for the types that operators compute on.
template <class Visit>
auto with_float_storage(DataType type, Visit visit) {
  return with_storage<DataType::f32, DataType::f16, DataType::bf16>(type, visit);
}

}  // namespace opsweep::cpu
