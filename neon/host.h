// What a CPU kernel is built with. Each operator defines, in each target's namespace,
//   Variants NAME(const Problem&, const Host&)
#pragma once

#include <algorithm>

#include "core/arithmetic.h"
#include "core/device.h"

namespace opsweep::cpu {

struct Host {
  std::size_t threads = 1;
  std::size_t cache_bytes = 0;  ///< The last level.

  /// Whether the output would only push other data out of the cache, and so should bypass it.
  [[nodiscard]] bool streams(const Problem& problem) const {
    return problem.inputs[0].bytes() + problem.output.bytes() > cache_bytes;
  }

  /// Adds a variant that is the best so far where the output streams, and the worst elsewhere.
  void offer_streamed(Variants& variants, const Problem& problem, const Variants::value_type& variant) const {
    variants.insert(streams(problem) ? variants.begin() : variants.end(), variant);
  }
};

using VariantsFunction = Variants (*)(const Problem&, const Host&);

/// A storage-only f16.
struct Half {
  std::uint16_t bits;
};

// clang-format off
template <DataType> struct StorageOf;
template <> struct StorageOf<DataType::f32> { using Type = float; };
template <> struct StorageOf<DataType::f16> { using Type = Half; };
template <> struct StorageOf<DataType::s32> { using Type = std::int32_t; };
template <> struct StorageOf<DataType::qasymm8> { using Type = std::uint8_t; };
template <> struct StorageOf<DataType::qasymm8_signed> { using Type = std::int8_t; };
template <> struct StorageOf<DataType::qasymm16> { using Type = std::uint16_t; };
template <> struct StorageOf<DataType::qsymm16> { using Type = std::int16_t; };
// clang-format on

/// Calls `visit.operator()<T>()` with the C++ type that stores `type`, which is one of those listed.
template <DataType First, DataType... Rest, class Visit>
auto with_storage(DataType type, Visit visit) {
  if constexpr (sizeof...(Rest) > 0) {
    if (type != First) return with_storage<Rest...>(type, visit);
  }
  return visit.template operator()<typename StorageOf<First>::Type>();
}

/// Cuts `items` into one range for each thread that has enough to do.
class Partition {
 public:
  /// `cost` is the elements in an item. Each range starts on a multiple of `step`.
  Partition(const Host& host, std::size_t items, std::size_t cost, std::size_t step = 1);

  [[nodiscard]] std::size_t parts() const { return parts_; }

  /// Calls `work(begin, end, part)` for each range, and waits for them all.
  template <class Work>
  void run(const Work& work) const {
    run_parts(&work, [](const void* erased, std::size_t begin, std::size_t end, std::size_t part) {
      (*static_cast<const Work*>(erased))(begin, end, part);
    });
  }

 private:
  void run_parts(const void* work, void (*call)(const void*, std::size_t, std::size_t, std::size_t)) const;

  std::size_t items_;
  std::size_t share_;
  std::size_t parts_;
};

/// Zeroed and aligned to a cache line.
std::shared_ptr<void> allocate_scratch(std::size_t bytes);

/// An array for each thread. Each is aligned, and has room for whole vectors past `count`.
template <class T>
class Scratch {
 public:
  Scratch(std::size_t parts, std::size_t count)
      : stride_(round_up(count, 64) + 64), memory_(allocate_scratch(parts * stride_ * sizeof(T))) {}

  T* operator[](std::size_t part) const { return static_cast<T*>(memory_.get()) + part * stride_; }

 private:
  std::size_t stride_;
  std::shared_ptr<void> memory_;
};

}  // namespace opsweep::cpu
