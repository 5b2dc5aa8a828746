#pragma once

#include "select/selection.h"
#include "workers/settings.h"

namespace opsweep {

/// A line of "VARIANT CASE_ID" for each operator, type and variant that the selection reaches on the backend.
/// The cases are small enough for a simulator or a sanitizer.
std::string variant_examples(Selection& selection, const BackendChoice& choice, const Arithmetic& allowed);

}  // namespace opsweep
