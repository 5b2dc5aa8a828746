// What each kind of backend implements.
#pragma once

#include <opsweep/backend.h>

#include <functional>

#include "core/problem.h"

namespace opsweep {

inline constexpr std::size_t max_inputs = 8;

/// Where a tensor starts: a host pointer or a cl_mem, and a byte offset into it.
struct Address {
  void* handle = nullptr;
  std::size_t offset = 0;

  template <class T>
  [[nodiscard]] T* host() const {
    return reinterpret_cast<T*>(static_cast<std::byte*>(handle) + offset);
  }
};

struct Arguments {
  std::array<Address, max_inputs> inputs{};
  Address output{};
};

/// Ready to run. It owns its scratch memory.
using Kernel = std::function<void(const Arguments&)>;

/// One way to compute a problem. `build` is called while the problem lives. It may throw
/// Unsupported, and the next variant is then tried.
struct Variant {
  std::string name;
  std::function<Kernel()> build;
  /// What the kernel needs, if it is more than the default. It is asked after `build`.
  std::function<Arithmetic()> arithmetic{};
};

/// The backend's choice comes first.
using Variants = std::vector<Variant>;

namespace detail {

class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  BackendInfo info;

  /// A `group_size` of 0 leaves the choice to each variant.
  virtual Variants variants(const Problem& problem, std::size_t group_size) = 0;

  /// Whether `variants` is given the strides of this tensor of the problem. Otherwise it gets a dense copy.
  [[nodiscard]] virtual bool takes_strides(const Problem& /*problem*/, std::size_t /*tensor*/) const { return false; }

  virtual std::shared_ptr<void> allocate(std::size_t bytes) = 0;
  virtual void write(Address to, std::span<const std::byte> bytes) = 0;
  virtual void read(Address from, std::span<std::byte> bytes) = 0;
  virtual void copy(Address from, Address to, std::size_t bytes) = 0;
  virtual void evict(std::span<const Tensor> tensors) = 0;
  virtual void finish() = 0;
  /// Nanoseconds for one run.
  virtual double time(const Kernel& kernel, const Arguments& arguments) = 0;

  /// As Backend::peak_rate.
  virtual double peak_rate(DataType /*factors*/) { return 0; }

  /// The device that owns the memory. Tensors pass between backends that share one.
  virtual Device& hardware() { return *this; }
};

}  // namespace detail
}  // namespace opsweep
