// The text of the kernel files, which are embedded in the library and can be overridden from a folder.
#pragma once

#include <string>
#include <string_view>

namespace opsweep::opencl {

/// A file of cl_kernels/ with its #include lines expanded. A file in `override_dir` replaces the embedded one.
std::string load_source(std::string_view file, const std::string& override_dir);

/// Throws InvalidArgument unless the folder has a file that replaces an embedded one.
void check_source_dir(const std::string& override_dir);

}  // namespace opsweep::opencl
