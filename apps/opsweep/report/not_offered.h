// The cases that a plugin was not offered, because they have something that it has not said that it knows. They are no
// fault of the plugin's, so they are counted and left out of the report.
#pragma once

#include "report/report.h"

namespace opsweep {

class CasesNotOffered {
 public:
  /// Counts the result if it is one of them.
  bool take(const Result& result);

  /// Adds the count. A plugin that was offered nothing keeps one result, as unsupported, so that it does not pass.
  void finish(Report& report) const;

  /// A sentence for each plugin.
  [[nodiscard]] std::vector<std::string> notes() const;

 private:
  struct OfPlugin {
    std::uint64_t count = 0;
    Result first;
  };

  std::map<std::string, OfPlugin> by_plugin_;
};

}  // namespace opsweep
