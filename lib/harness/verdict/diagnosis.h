#pragma once

#include "harness/verdict/tally.h"

namespace opsweep {

/// How many elements are wrong, and what they share: their place, and the way they are off.
std::string diagnose(const WrongElements& wrong, const TensorInfo& output);

}  // namespace opsweep
