#include "harness/timing/control.h"

#include <chrono>
#include <cstdint>

namespace opsweep {

/// Reports of different builds are compared by it: the loop must not change, nor move with the code around it.
__attribute__((noinline, aligned(64))) double time_control() {
  const auto start = std::chrono::steady_clock::now();
  // Independent chains fill the core's ports, as a good kernel does. One chain would not notice a neighbour.
  std::uint64_t a = 0, b = 0, c = 0, d = 0, e = 0, f = 0;
#pragma GCC unroll 8
  for (std::uint64_t i = 0; i < 8192; ++i) {
    a += i, b ^= i, c -= i, d += i, e ^= i, f -= i;
    asm volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f));
  }
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace opsweep
