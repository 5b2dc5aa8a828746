#include "timing/quiet_samples.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "timing/sampler.h"
#include "timing/statistics.h"

namespace opsweep {
namespace {

using Clock = std::chrono::steady_clock;

double nanoseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
}

/// Reports of different builds are compared by it: the loop must not change, nor move with the code around it.
__attribute__((noinline, aligned(64))) double time_control() {
  const Clock::time_point start = Clock::now();
  // Independent chains fill the core's ports, as a good kernel does. One chain would not notice a neighbour.
  std::uint64_t a = 0, b = 0, c = 0, d = 0, e = 0, f = 0;
#pragma GCC unroll 8
  for (std::uint64_t i = 0; i < 8192; ++i) {
    a += i, b ^= i, c -= i, d += i, e ^= i, f -= i;
    asm volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f));
  }
  return nanoseconds_since(start);
}

/// An OpenCL device that is the processor has the processor's name in its own.
bool runs_on_host(const BackendInfo& backend) {
  static const std::string processor = Backend::open("cpu").info().device;
  return backend.memory == Memory::host || backend.device.find(processor) != std::string::npos;
}

}  // namespace

QuietSamples collect_quiet_samples(const BackendInfo& backend, const std::function<double()>& sample, double seconds) {
  if (backend.emulated || !runs_on_host(backend)) return {collect_samples(sample, seconds)};
  static double fastest_control = HUGE_VAL;
  const Clock::time_point start = Clock::now();
  QuietSamples quietest;
  double least_disturbance = HUGE_VAL;
  for (double tries = 1;; ++tries) {
    std::vector<double> controls;
    std::vector<double> times = collect_samples(
        [&] {
          fastest_control = std::min(fastest_control, controls.emplace_back(time_control()));
          return sample();
        },
        seconds);
    const Quartiles control = quartiles(controls);
    if (control.q3 < least_disturbance) {
      least_disturbance = control.q3;
      quietest = {std::move(times), control.median};
    }
    const double after_another_try = nanoseconds_since(start) * 1e-9 * (tries + 1) / tries;
    if (least_disturbance < 1.04 * fastest_control || after_another_try > seconds) return quietest;
  }
}

}  // namespace opsweep
