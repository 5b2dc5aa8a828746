#pragma once

#include "harness/probes/slips.h"

namespace opsweep {

/// A slip that a case and all its probes would pass.
struct BlindSpot {
  Slip slip;
  std::vector<Arithmetic> under;
};

/// The default, and each that sound libraries are known to declare for such a case.
std::vector<Arithmetic> usual_arithmetics(const Case& valid);

std::vector<BlindSpot> blind_spots(const Case& valid, std::uint64_t seed, Tolerance tolerance,
                                   const std::vector<Arithmetic>& arithmetics);

}  // namespace opsweep
