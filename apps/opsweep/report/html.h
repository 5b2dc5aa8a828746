#pragma once

#include "report/report.h"

namespace opsweep {

/// What the trends need of one run.
struct Night {
  Context context;
  bool complete = false;
  Counts counts;
  std::map<std::string, std::map<std::string, double>> times;  ///< Medians by backend, then by series name.
};

Night night_of(const Report& report);

/// One page with its data, styles and scripts inside. `nights`, oldest first, may be empty.
void write_html(const std::string& path, const Report& report, const std::vector<Night>& nights);

}  // namespace opsweep
