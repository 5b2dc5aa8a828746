// How an operator chooses and launches its OpenCL kernels. Each operator defines
//   Choices opencl::NAME(const Problem&, const Limits&)
#pragma once

#include <algorithm>
#include <bit>

#include "core/arithmetic.h"
#include "core/device.h"

namespace opsweep::opencl {

struct Limits {
  std::size_t group_size = 1;  ///< The largest power of two that the device takes.
  std::size_t local_bytes = 0;
  std::size_t compute_units = 1;
  bool is_cpu = false;     ///< Barriers are slow there, and long loops in one item are quick.
  int nvidia_version = 0;  ///< The compute capability, 90 for 9.0; 0 on other vendors' devices.
};

/// Macros for a program. Each different set is another program, so shapes and quantization stay out.
class Defines {
 public:
  Defines& set(std::string_view name, std::size_t value);
  /// As the type constants of common.cl.
  Defines& set(std::string_view name, DataType type) { return set(name, static_cast<std::size_t>(type)); }
  /// Only that vendor's compiler takes the option.
  void limit_nvidia_registers(std::size_t count) { text_ += " -cl-nv-maxrregcount=" + std::to_string(count); }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

/// Device memory that the prepared operator owns: a plain `global` pointer in the kernel, or null.
struct Buffer {
  void* handle = nullptr;
};

/// One of a run's tensors. It matches INPUT(name) or OUTPUT(name) in the kernel.
struct TensorSlot {
  std::size_t index;
};

constexpr TensorSlot input(std::size_t index) { return {index}; }
constexpr TensorSlot output() { return {max_inputs}; }

/// A `local` pointer in the kernel.
struct Local {
  std::size_t bytes;
};

/// A kernel argument. Any integer is passed as 32 bits; a struct as its bytes.
class Argument {
 public:
  // NOLINTBEGIN(*-explicit-*)
  Argument(TensorSlot slot) : slot(slot.index) {}
  Argument(Local local) : local_bytes(local.bytes) {}
  template <class T>
    requires std::is_trivially_copyable_v<T>
  Argument(const T& value) {
    static_assert(!std::is_same_v<T, double>, "devices need not have doubles");
    if constexpr (std::is_integral_v<T>) {
      assign(static_cast<std::uint32_t>(value));
    } else {
      assign(value);
    }
  }
  // NOLINTEND(*-explicit-*)

  std::optional<std::size_t> slot;
  std::size_t local_bytes = 0;
  std::vector<std::byte> bytes;

 private:
  void assign(const auto& value) {
    const auto view = std::as_bytes(std::span(&value, 1));
    bytes.assign(view.begin(), view.end());
  }
};

/// A kernel of a built program.
struct Entry {
  void* program;
  std::string name;
  std::size_t group_limit;  ///< The largest power of two that this kernel takes on this device.
};

/// Collects the launches that make up one run.
class Plan {
 public:
  Plan() = default;
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  virtual ~Plan() = default;

  /// Builds cl_kernels/`file`, or finds it in the cache.
  virtual Entry kernel(std::string_view file, std::string_view name, const Defines& defines) = 0;

  /// `preferred`, or the tuned size in its place, held to what the kernel takes. Both are powers of two.
  [[nodiscard]] virtual std::size_t group_size(const Entry& entry, std::size_t preferred) const = 0;

  /// As Limits::nvidia_version, but 0 in a portable variant.
  [[nodiscard]] virtual int nvidia_version() const = 0;

  virtual Buffer scratch(std::size_t bytes) = 0;
  virtual Buffer constant(std::span<const std::byte> bytes) = 0;

  template <class Contiguous>
  Buffer table(const Contiguous& values) {
    return constant(std::as_bytes(std::span(values)));
  }

  /// Queues `groups` work-groups in one dimension on every run.
  /// Throws Unsupported if the device cannot, and the next choice is then tried.
  virtual void launch(const Entry& entry, std::size_t groups, std::size_t group_size,
                      const std::vector<Argument>& arguments) = 0;

  /// Runs the latest launch now, and not on every run. Its tensors are all among the problem's constants.
  virtual void hoist_last_launch(const Problem& problem) = 0;
};

struct Choice {
  std::string name;
  std::function<void(Plan&)> plan;
  /// It calls a primitive that has a vendor's form. Where that is used, NAME_portable is offered too.
  bool vendor_primitives = true;
};

/// The best for this device comes first.
using Choices = std::vector<Choice>;

/// Moves the choice of that name, if there is one, to the front.
void prefer(Choices& choices, std::string_view name);

}  // namespace opsweep::opencl
