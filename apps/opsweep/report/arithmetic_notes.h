// How reports word the arithmetic that results were judged under, and the one that a wrong result would pass.
#pragma once

#include "report/report.h"

namespace opsweep {

/// For a time or a pass that needed more than the default: ", only relaxed", ", under operands=tf32", or both.
std::string allowance_mark(const Result& result);

/// Result::meets as a sentence; empty if it has none.
std::string describe_meets(const Result& result);

/// For each backend: what it was judged under, if not the default, and what its wrong results would pass.
std::vector<std::string> arithmetic_remarks(const Report& report);

}  // namespace opsweep
