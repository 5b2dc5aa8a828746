#include "commands/output_flags.h"

#include <algorithm>
#include <set>

#include "io/files.h"
#include "report/report_file.h"

namespace opsweep {
namespace {

struct Format {
  const char* flag;
  const char* help;
  void (*write)(const std::string& path, const Report& report);
};

constexpr std::array formats{Format{"--json FILE", "The full report; - is the standard output", write_report}};

}  // namespace

void OutputFlags::add_to(CommandLine& line) {
  line.section("Reports");
  for (const Format& format : formats) line.text(format.flag, format.help, paths_[format.flag]);
}

void OutputFlags::check() const {
  std::set<std::string> seen;
  for (const auto& [flag, path] : paths_) {
    if (path.empty()) continue;
    if (!seen.insert(path).second) throw UsageError("two reports cannot both go to {}", path);
    check_writable(path);
  }
}

void OutputFlags::write(const Report& report) const {
  for (const Format& format : formats) {
    if (const std::string& path = paths_.at(format.flag); !path.empty()) format.write(path, report);
  }
}

std::FILE* OutputFlags::console_stream() const {
  return std::ranges::any_of(paths_, [](const auto& entry) { return entry.second == "-"; }) ? stderr : stdout;
}

}  // namespace opsweep
