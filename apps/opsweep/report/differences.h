// How the circumstances of two sweeps differ.
#pragma once

#include "report/report.h"

namespace opsweep {

enum class Aspect {
  cases,   ///< The selection, and which backends.
  shard,   ///< Which part of them.
  method,  ///< How cases were run, judged and timed.
  build,   ///< The code that ran.
  device,  ///< The hardware behind a backend's name.
  driver,
  host,
};

struct Difference {
  Aspect aspect;
  std::string subject;  ///< "seed", or for a device or a driver, the backend's name.
  std::string text;     ///< "the seed was 0 and is 7"
};

std::vector<Difference> differences(const Context& before, const Context& after);

/// Whether --allow-device-change names this backend, or says "all".
bool is_allowed(const Difference& device_change, const std::vector<std::string>& allowed_backends);

}  // namespace opsweep
