// A comparison for the terminal, for a job summary and for programs.
#pragma once

#include "report/comparison.h"

namespace opsweep {

std::string comparison_text(const Comparison& comparison);
std::string comparison_markdown(const Comparison& comparison);
void write_comparison_json(const std::string& path, const Comparison& comparison);

}  // namespace opsweep
