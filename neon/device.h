#pragma once

#include "core/device.h"

namespace opsweep::cpu {

/// The vector targets that this processor runs, best first.
std::vector<std::string> targets();

/// An empty `target` is the best one.
std::shared_ptr<detail::Device> open(std::string_view target, const BackendOptions& options);

}  // namespace opsweep::cpu
