#include "opencl/sources.h"

#include <fmt/core.h>
#include <opsweep/error.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <sstream>
#include <string>
#include <string_view>

#include "core/check.h"
#include "embedded_cl_kernels.h"

namespace opsweep::opencl {
namespace {

std::string read_file(const std::string& file, const std::string& override_dir) {
  if (!override_dir.empty()) {
    if (const std::ifstream stream(override_dir + "/" + file); stream) {
      const std::string text = (std::ostringstream() << stream.rdbuf()).str();
      // In the middle of a program, a byte-order mark would be a stray character.
      return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
    }
  }
  const auto* found = std::ranges::find(embedded::cl_kernels, file, &embedded::File::name);
  if (found == embedded::cl_kernels.end()) throw BuildError(fmt::format("there is no kernel file {}", file));
  return std::string(found->text);
}

/// Drivers cannot see embedded files, so includes are expanded here. Each file is expanded once, at its first #include,
/// even inside an #if. #line directives keep the file names and line numbers in a driver's log right.
void expand(const std::string& file, const std::string& override_dir, std::set<std::string>& seen,
            std::string& source) {
  if (!seen.insert(file).second) return;
  constexpr std::string_view directive = "#include \"";
  std::istringstream lines(read_file(file, override_dir));
  source += fmt::format("#line 1 \"{}\"\n", file);
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    if (line.starts_with(directive)) {
      expand(line.substr(directive.size(), line.find('"', directive.size()) - directive.size()), override_dir, seen,
             source);
      line = fmt::format("#line {} \"{}\"", number + 1, file);
    }
    if (line.starts_with("#pragma once")) line.clear();
    source.append(line).append("\n");
  }
}

}  // namespace

std::string load_source(std::string_view file, const std::string& override_dir) {
  std::set<std::string> seen;
  std::string source;
  expand(std::string(file), override_dir, seen, source);
  return source;
}

void check_source_dir(const std::string& override_dir) {
  const auto replaced = [&](const embedded::File& file) {
    return std::ifstream(fmt::format("{}/{}", override_dir, file.name)).good();
  };
  require(override_dir.empty() || std::ranges::any_of(embedded::cl_kernels, replaced),
          "the folder {} replaces no kernel file (they are: {})", override_dir,
          comma_list(embedded::cl_kernels, [](const embedded::File& file) { return file.name; }));
}

}  // namespace opsweep::opencl
