#include "opencl/programs.h"

#include <fmt/core.h>
#include <opsweep/error.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "opencl/binary_cache.h"
#include "opencl/sources.h"

namespace opsweep::opencl {

Programs::Programs(cl::Context context, cl::Device device, std::string source_dir)
    : context_(std::move(context)), device_(std::move(device)), source_dir_(std::move(source_dir)) {
  check_source_dir(source_dir_);
}

const cl::Program& Programs::get(std::string_view file, const std::string& options) {
  const std::string key = std::string(file) + options;
  if (const auto found = built_.find(key); found != built_.end()) return found->second;
  if (const auto found = failed_.find(key); found != failed_.end()) throw BuildError(found->second);
  try {
    // Without -w, PoCL prints a count of its warnings to stderr, mostly for loops that it chose not to unroll.
    return built_.emplace(key, build(file, "-cl-std=CL1.2 -w" + options)).first->second;
  } catch (const BuildError& error) {
    failed_.emplace(key, error.what());
    throw;
  }
}

cl::Program Programs::build(std::string_view file, const std::string& options) const {
  const std::string source = load_source(file, source_dir_);
  const std::string key =
      fmt::format("{}\n{}\n{}\n{}\n{}", device_.getInfo<CL_DEVICE_NAME>(), device_.getInfo<CL_DEVICE_VERSION>(),
                  device_.getInfo<CL_DRIVER_VERSION>(), options, source);
  if (const std::optional<Binary> binary = load_binary(key)) {
    try {
      cl::Program program(context_, {device_}, {*binary});
      program.build({device_}, options.c_str());
      return program;
    } catch (const cl::Error&) {  // NOLINT(bugprone-empty-catch): the driver refused its own binary; build anew.
    }
  }

  cl::Program program(context_, source);
  try {
    program.build({device_}, options.c_str());
  } catch (const cl::Error&) {
    throw BuildError(fmt::format("{} did not compile with {}:\n{}", file, options,
                                 program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device_)));
  }
  // PoCL keeps a cache of its own, and would compile every kernel of the program to answer this query.
  const cl::Platform platform(device_.getInfo<CL_DEVICE_PLATFORM>());
  if (platform.getInfo<CL_PLATFORM_NAME>() == "Portable Computing Language") return program;
  for (const Binary& binary : program.getInfo<CL_PROGRAM_BINARIES>()) save_binary(key, binary);
  return program;
}

}  // namespace opsweep::opencl
