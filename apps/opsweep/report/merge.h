#pragma once

#include "report/report.h"

namespace opsweep {

struct MergeOptions {
  bool partial = false;  ///< Missing and unfinished parts give an incomplete report, and no error.
  bool allow_build_change = false;
  std::vector<std::string> allow_device_change{};
};

struct Merged {
  Report report;
  std::vector<std::string> warnings;
};

/// Joins the shards of a sweep, or whole sweeps that share no result. Throws UsageError.
Merged merge_reports(const std::vector<std::string>& paths, const MergeOptions& options);

}  // namespace opsweep
