#include "neon/processor.h"

#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#ifdef __x86_64__
#include <cpuid.h>
#include <sys/syscall.h>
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

#ifdef __x86_64__
struct CpuidRegisters {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};

CpuidRegisters extended_features() {
  CpuidRegisters found;
  __get_cpuid_count(7, 0, &found.eax, &found.ebx, &found.ecx, &found.edx);
  return found;
}
#endif

}  // namespace

#ifdef __x86_64__

std::string processor_name() { return cpuinfo_field("model name"); }

bool is_emulated() { return false; }

bool has_amx() {
  constexpr unsigned bf16_tile_and_int8 = 1U << 22U | 1U << 24U | 1U << 25U;
  constexpr long request_permission = 0x1023;
  constexpr long tile_data = 18;
  static const bool has = (extended_features().edx & bf16_tile_and_int8) == bf16_tile_and_int8 &&
                          syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
  return has;
}

void flush_from_caches(std::span<const std::byte> bytes) {
  static const bool has_clflushopt = (extended_features().ebx & bit_CLFLUSHOPT) != 0;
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

bool has_amx() { return false; }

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

std::size_t band_cache_bytes() {
  // Where the size is unknown, as on Arm, it comes as 0.
  return static_cast<std::size_t>(std::max(sysconf(_SC_LEVEL2_CACHE_SIZE) / 2, 384L << 10U));
}

std::uint64_t memory_bytes() {
  return static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
}

}  // namespace opsweep::cpu
