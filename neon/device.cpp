#include "neon/device.h"

#include <hwy/highway.h>

#include <chrono>
#include <cstring>

#include "core/arithmetic.h"
#include "core/check.h"
#include "neon/processor.h"
#include "neon/targets.h"
#include "ops/views.h"

namespace opsweep::cpu {
namespace {

class CpuDevice final : public detail::Device {
 public:
  CpuDevice(const Target& target, int threads)
      : target_(target), host_{static_cast<std::size_t>(threads), last_level_cache_bytes()} {
    info = {.name = "cpu",
            .device = processor_name(),
            .driver = fmt::format("{} on Highway {}.{}.{}", target.name, HWY_MAJOR, HWY_MINOR, HWY_PATCH),
            .emulated = is_emulated(),
            .memory_bytes = memory_bytes()};
    using enum DataType;
    info.types = {f32,     f16,  s32,  qasymm8, qasymm8_signed, qasymm16, qsymm16, bf16, f8_e4m3,
                  f8_e5m2, q8_0, q4_0, q5_0,    mxfp4,          q4_k,     q5_k,    q6_k, uint4};
  }

  Variants variants(const Problem& problem, std::size_t /*group_size*/) override {
    return target_.variants(problem, host_);
  }

  [[nodiscard]] bool takes_strides(const Problem& problem, std::size_t tensor) const override {
    return ops::is_used_in_place(problem, tensor);
  }

  std::shared_ptr<void> allocate(std::size_t bytes) override {
    if (bytes <= info.memory_bytes) {
      // A page's alignment is the most that a plugin may ask for.
      constexpr std::size_t page = 4096;
      void* memory = std::aligned_alloc(page, round_up(bytes, page));
      if (memory != nullptr) return {memory, std::free};
    }
    throw Unsupported(fmt::format("cannot allocate {} bytes; the host has {}", bytes, info.memory_bytes));
  }

  void write(Address to, std::span<const std::byte> bytes) override {
    std::memcpy(to.host<std::byte>(), bytes.data(), bytes.size());
  }

  void read(Address from, std::span<std::byte> bytes) override {
    std::memcpy(bytes.data(), from.host<std::byte>(), bytes.size());
  }

  void copy(Address from, Address to, std::size_t bytes) override {
    std::memmove(to.host<std::byte>(), from.host<std::byte>(), bytes);
  }

  void evict(std::span<const Tensor> tensors) override {
    for (const Tensor& tensor : tensors) {
      flush_from_caches(
          {Address{tensor.handle(), tensor.offset()}.host<std::byte>(), extent_bytes(tensor.info(), tensor.strides())});
    }
  }

  void finish() override {}

  double peak_rate(DataType factors) override { return target_.peak_rate(factors, host_); }

  double time(const Kernel& kernel, const Arguments& arguments) override {
    const auto start = std::chrono::steady_clock::now();
    kernel(arguments);
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
  }

 private:
  const Target& target_;
  Host host_;
};

}  // namespace

std::vector<std::string> targets() {
  std::vector<std::string> names;
  for (const Target& target : supported_targets()) names.push_back(target.name);
  return names;
}

std::shared_ptr<detail::Device> open(std::string_view target, const BackendOptions& options) {
  require(options.threads >= 1, "threads is {}; it must be at least 1", options.threads);
  for (const Target& supported : supported_targets()) {
    if (target.empty() || supported.name == target) return std::make_shared<CpuDevice>(supported, options.threads);
  }
  if (target == "neon") {
    throw Unsupported("neon needs an AArch64 processor; scripts/opsweep-aarch64 runs that build here under qemu");
  }
  throw Unsupported(
      fmt::format("this processor has no target \"{}\" (it has: {})", target, comma_list(targets(), std::identity{})));
}

}  // namespace opsweep::cpu
