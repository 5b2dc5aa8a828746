#pragma once

#include "harness/cases/case.h"

namespace opsweep {

/// Inputs for a prepared kernel's later calls: the constants of `first`, and other values everywhere else. They are
/// drawn as the case's own were from `seed`; without one, the first input is moved along by an element.
std::vector<HostTensor> other_inputs(const Case& valid, const std::vector<HostTensor>& first,
                                     std::optional<std::uint64_t> seed, int threads);

}  // namespace opsweep
