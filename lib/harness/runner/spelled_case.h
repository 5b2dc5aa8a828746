// A case as JSON, for a process that cannot rebuild it from its id.
//
//   op       the operator's name
//   params   all of the operator's, with defaults filled in
//   changed  the keys that a kernel must heed: parameters that are not at their defaults, and the id's NAME_dtype and
//            NAME_qinfo
//   tensors  the inputs, and then the output, which is named "out". Each has its name, dtype, shape, qinfo (or null),
//            whether it is `constant`, and its `stored_shape` and `strides`. Those two count bytes in a type with
//            blocks, and otherwise elements. An input also has `enabled_by`, as in InputSpec.
//
// A real number is {"real": TEXT}, since JSON has no infinity, and a quantization is {"scale", "offset"}.
#pragma once

#include "harness/cases/case.h"
#include "support/json.h"

namespace opsweep {

Json spelled_case(const Case& valid);
Json spelled_params(const Params& params);

}  // namespace opsweep
