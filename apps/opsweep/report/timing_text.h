// How the terminal and Markdown word a timing.
#pragma once

#include <fmt/core.h>

#include "harness/verdict/result.h"
#include "report/table.h"

namespace opsweep {

/// With ~ before it if it is from few samples.
inline std::string median_text(const Timing& timing) {
  return (timing.has_few_samples() ? "~" : "") + format_duration(timing.median_ns);
}

/// Empty but for a product.
inline std::string operations_text(const Result& result, const Timing& timing) {
  if (!is_product(result.op)) return "";
  const double rate = static_cast<double>(timing.operations) / timing.median_ns;
  return rate < 1000 ? fmt::format("{:.1f} Gop/s", rate) : fmt::format("{:.1f} Top/s", rate / 1000);
}

/// Against the limit that it is nearer to.
inline std::string share_text(const Timing& timing) {
  if (timing.is_compute_bound()) return fmt::format("{:.0f}% of peak", 100 * timing.share_of_peak.value_or(0));
  return timing.share_of_copy ? fmt::format("{:.0f}% of copy", 100 * *timing.share_of_copy) : "";
}

}  // namespace opsweep
