// A comparison for the terminal, for a job summary, for programs and as a page.
#pragma once

#include "report/comparison.h"

namespace opsweep {

std::string comparison_text(const Comparison& comparison);
std::string comparison_markdown(const Comparison& comparison);
void write_comparison_json(const std::string& path, const Comparison& comparison);
void write_comparison_html(const std::string& path, const Comparison& comparison);

}  // namespace opsweep
