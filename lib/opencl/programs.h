// Compiles kernel files for a device. A sweep asks for the same program many times, so results are kept in memory,
// failures included, and binaries also on disk.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "opencl/api.h"

namespace opsweep::opencl {

/// The programs of one device, each built once.
class Programs {
 public:
  Programs(cl::Context context, cl::Device device, std::string source_dir);

  /// Throws BuildError with the driver's log.
  const cl::Program& get(std::string_view file, const std::string& options);

 private:
  [[nodiscard]] cl::Program build(std::string_view file, const std::string& options) const;

  cl::Context context_;
  cl::Device device_;
  std::string source_dir_;
  std::map<std::string, cl::Program> built_;
  std::map<std::string, std::string> failed_;
};

}  // namespace opsweep::opencl
