#include "neon/processor.h"

#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace opsweep::cpu {
namespace {

/// Every different value of a /proc/cpuinfo field, on the cores that this process may use. A big.LITTLE board has
/// several, and its big cores alone are another device than its little ones.
std::string cpuinfo_field(std::string_view name) {
  cpu_set_t allowed;
  const bool is_restricted = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  std::ifstream cpuinfo("/proc/cpuinfo");
  std::string values;
  bool skipped = false;
  for (std::string line; std::getline(cpuinfo, line);) {
    const std::size_t colon = line.find(": ");
    if (colon == std::string::npos) continue;
    const std::string value = line.substr(colon + 2);
    if (line.starts_with("processor"))
      skipped = is_restricted && !CPU_ISSET(std::strtoul(value.c_str(), nullptr, 10), &allowed);
    if (skipped || !line.starts_with(name)) continue;
    if (values.find(value) == std::string::npos) values.append(values.empty() ? "" : " + ").append(value);
  }
  return values;
}

}  // namespace

#ifdef __x86_64__

std::string processor_name() { return cpuinfo_field("model name"); }

bool is_emulated() { return false; }

void flush_from_caches(std::span<const std::byte> bytes) {
  static const bool has_clflushopt = [] {
    unsigned eax = 0;
    unsigned features = 0;
    unsigned ecx = 0;
    unsigned edx = 0;
    return __get_cpuid_count(7, 0, &eax, &features, &ecx, &edx) != 0 && (features & bit_CLFLUSHOPT) != 0;
  }();
  for (std::size_t i = 0; i < bytes.size() + 63; i += 64) {
    const std::byte& line = bytes[std::min(i, bytes.size() - 1)];
    if (has_clflushopt) {
      asm volatile("clflushopt %0" : : "m"(line));
    } else {
      asm volatile("clflush %0" : : "m"(line));
    }
  }
  asm volatile("mfence" : : : "memory");
}

#else

std::string processor_name() {
  const char* model = std::getenv("QEMU_CPU");
  if (is_emulated()) return fmt::format("{} under qemu", model != nullptr ? model : "AArch64");
  return fmt::format("AArch64, implementer {}, part {}", cpuinfo_field("CPU implementer"), cpuinfo_field("CPU part"));
}

// Older versions of qemu-user pass the x86 host's cpuinfo through.
bool is_emulated() { return std::getenv("QEMU_CPU") != nullptr || !cpuinfo_field("vendor_id").empty(); }

void flush_from_caches(std::span<const std::byte> bytes) {
  for (std::size_t i = 0; i < bytes.size() + 63; i += 64) {
    asm volatile("dc civac, %0" : : "r"(&bytes[std::min(i, bytes.size() - 1)]) : "memory");
  }
  asm volatile("dsb ish" : : : "memory");
}

#endif

std::size_t last_level_cache_bytes() {
  // A server's cache is shared by so many cores that one caller cannot count on more than this.
  constexpr std::size_t most = 32U << 20U;
  std::size_t largest_kib = 0;
  for (int level = 0; level < 5; ++level) {
    std::size_t kib = 0;
    std::ifstream(fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}/size", level)) >> kib;
    largest_kib = std::max(largest_kib, kib);
  }
  return largest_kib == 0 ? most : std::min(largest_kib * 1024, most);
}

std::uint64_t memory_bytes() {
  return static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
}

}  // namespace opsweep::cpu
