#pragma once

#include "commands/command_line.h"
#include "report/report.h"

namespace opsweep {

/// The files that a report is written to, a flag for each format.
class OutputFlags {
 public:
  void add_to(CommandLine& line);

  /// Throws UsageError if one of them could not be written.
  void check() const;
  void write(const Report& report) const;

  /// Where text for people goes: the standard output, unless a report takes it.
  [[nodiscard]] std::FILE* console_stream() const;

 private:
  std::map<std::string, std::string> paths_;  ///< By flag.
};

}  // namespace opsweep
