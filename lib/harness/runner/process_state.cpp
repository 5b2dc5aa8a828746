#include "harness/runner/process_state.h"

#include <malloc.h>

#include <array>
#include <utility>

namespace opsweep {
namespace {

/// 3.4e38 in four bytes, NaN in two, and the largest signed code in one.
constexpr unsigned char poison_byte = 0x7F;

// The vector unit's control register, and its fields. On x86 fegetround does not look there.
#ifdef __aarch64__
constexpr std::uint64_t rounding_bits = 0xC00000, subnormal_bits = 0x1080000, trap_bits = 0x9F00;

std::uint64_t control_register() {
  std::uint64_t bits = 0;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
#else
constexpr std::uint64_t rounding_bits = 0x6000, subnormal_bits = 0x8040, trap_bits = 0x1F80;

std::uint64_t control_register() { return __builtin_ia32_stmxcsr(); }
#endif

}  // namespace

FloatMode::FloatMode() : rounding_(std::fegetround()), control_(control_register()) { fegetmode(&saved_); }

std::string FloatMode::restore() const {
  const std::uint64_t changed = control_register() ^ control_;
  std::string names;
  const auto name = [&](const char* text) { names.append(names.empty() ? "" : " and ").append(text); };
  if ((changed & rounding_bits) != 0 || std::fegetround() != rounding_) name("the rounding mode");
  if ((changed & subnormal_bits) != 0) name("the flushing of subnormals");
  if ((changed & trap_bits) != 0) name("the floating-point traps");
  if (!names.empty()) fesetmode(&saved_);
  return names;
}

void poison_heap(bool on) {
  static bool is_on = false;
  // glibc fills new blocks with the complement of the value.
  if (std::exchange(is_on, on) != on) mallopt(M_PERTURB, on ? 0xFF ^ poison_byte : 0);
}

__attribute__((noinline)) void poison_stack() {
  std::array<unsigned char, 32U << 10U> below;
  below.fill(poison_byte);
  asm volatile("" : : "r"(below.data()) : "memory");
}

}  // namespace opsweep
