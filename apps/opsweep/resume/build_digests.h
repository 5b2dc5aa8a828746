#pragma once

#include "workers/backends.h"

namespace opsweep {

/// A digest of the program, the library, each plugin and the libraries behind it, the --cl-source folder and the tuning
/// file.
std::map<std::string, std::string> build_digests(const FoundBackends& backends, const BackendOptions& options);

}  // namespace opsweep
