// Finding out about backends without opening one in this process.
#pragma once

#include "workers/settings.h"

namespace opsweep {

struct FoundBackends {
  std::vector<BackendChoice> choices;
  std::vector<BackendInfo> infos;
  std::string note;  ///< Why a default backend was left out.
};

/// With no names: the plugins if there are any, else cpu, and cl where there is a device.
/// Throws UsageError if one that was asked for is missing.
FoundBackends find_backends(std::vector<std::string> names, const std::vector<std::string>& plugin_files,
                            const BackendOptions& options);

/// Every backend here that opens. Those that do not are described in `problems`.
std::vector<BackendInfo> available_backends(const std::vector<std::string>& plugin_files,
                                            std::vector<std::string>& problems);

}  // namespace opsweep
