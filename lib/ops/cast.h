#pragma once

#include <opsweep/ops/cast.h>

#include "ops/definition.h"

namespace opsweep::ops {

/// The magnitude that a cast's values are clamped to before they are rounded; infinite unless it saturates.
float saturation_limit(const Problem& problem);

}  // namespace opsweep::ops
