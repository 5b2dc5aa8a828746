#pragma once

#include "commands/command_line.h"
#include "report/report.h"

namespace opsweep {

/// Throws UsageError if one of `outputs` could not be written, or is also another output or one of `inputs`.
/// Empty paths are passed over.
void check_outputs(const std::vector<std::string>& outputs, std::vector<std::string> inputs = {});

/// The files that a report is written to, a flag for each format.
class OutputFlags {
 public:
  std::string json;
  std::string html;
  std::string junit;
  std::string benchmark_json;
  std::string markdown;
  std::string known;

  void add_to(CommandLine& line);

  [[nodiscard]] bool any() const;
  void check(const std::vector<std::string>& inputs = {}) const { check_outputs(paths(), inputs); }
  void write(const Report& report) const;

  /// Where text for people goes: the standard output, unless a report takes it.
  [[nodiscard]] std::FILE* console_stream() const;

 private:
  [[nodiscard]] std::vector<std::string> paths() const { return {json, html, junit, benchmark_json, markdown, known}; }
};

}  // namespace opsweep
