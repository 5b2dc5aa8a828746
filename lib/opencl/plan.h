// How an operator chooses and launches its OpenCL kernels. Each operator has a launcher, which defines
//   Choices opencl::NAME(const Problem&, const Limits&)
// A Choice is a variant that can compute the problem. When one is picked, it builds its kernels and records their
// launches in a Plan, which is replayed on every run.
//
// In these files an "item" is a work-item and a "group" is a work-group, except for the channel groups of a
// convolution.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "core/arithmetic.h"
#include "core/device.h"
#include "opencl/element_types.h"

namespace opsweep::opencl {

/// The bytes of the widest load. See cl_kernels/packets.cl.
inline constexpr std::size_t packet_bytes = 16;
/// The work-items that an NVIDIA GPU runs in lockstep. Launchers assume as many on other GPUs.
inline constexpr std::size_t warp_size = 32;
/// How far a prefetch leads its load. 2 to 8 MB do equally well; much more would leave the L2 cache before it is used.
inline constexpr std::size_t prefetch_lead_bytes = 4U << 20U;

/// What launchers know about the device.
struct Limits {
  std::size_t group_size = 1;  ///< The largest power of two that the device takes.
  std::size_t local_bytes = 0;
  std::size_t compute_units = 1;
  bool is_cpu = false;  ///< Any device but a GPU. Barriers are slow there, and long loops are quick.
  bool has_subnormals = false;
  int nvidia_version = 0;  ///< The compute capability, 90 for 9.0; 0 on other vendors' devices.
};

/// The build options of a program. Each different set is compiled anew, so shapes and quantization go in arguments.
class Defines {
 public:
  Defines& set(std::string_view name, std::size_t value);
  /// Sets one of the type constants of common.cl. Throws Unsupported if the type has none.
  Defines& set(std::string_view name, DataType type) { return set(name, kernel_constant(type)); }
  /// Gives the host's size of the kernel's struct `name`. CHECK_HOST_SIZE in the kernel's source then fails the build
  /// if the sizes differ, or if this call is missing.
  Defines& struct_size(std::string_view name, std::size_t bytes);
  /// Caps the registers of each work-item. Other vendors' compilers reject the option.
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

  /// The tuned size if there is one, else `preferred`, limited to what the kernel takes. All are powers of two.
  [[nodiscard]] virtual std::size_t group_size(const Entry& entry, std::size_t preferred) const = 0;

  /// As Limits::nvidia_version, but 0 in a portable variant.
  [[nodiscard]] virtual int nvidia_version() const = 0;

  /// Uninitialized memory, and a copy of `bytes`. Both live as long as the plan.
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

  /// Runs the latest launch once, now, and removes it from the plan. All its tensors must be constants of the problem.
  virtual void hoist_last_launch(const Problem& problem) = 0;
};

struct Choice {
  std::string name;
  std::function<void(Plan&)> plan;
  /// Whether its kernels have vendor-specific code. On that vendor's devices, NAME_portable is then offered too.
  bool vendor_primitives = true;
  Arithmetic arithmetic{};  ///< What it needs, which the problem must allow.
  bool has_portable_form = true;
};

/// A choice that is all PTX. Its operator's other choices are its portable twins.
inline Choice nvidia_only(std::string name, std::function<void(Plan&)> plan) {
  return {.name = std::move(name), .plan = std::move(plan), .has_portable_form = false};
}

/// The best for this device comes first.
using Choices = std::vector<Choice>;

/// Launches a work-item for each of `items`, and a few more to fill the last group.
void launch_items(Plan& plan, const Entry& entry, std::size_t items, const std::vector<Argument>& arguments);

/// Moves the choice of that name, if there is one, to the front.
void prefer(Choices& choices, std::string_view name);

}  // namespace opsweep::opencl
