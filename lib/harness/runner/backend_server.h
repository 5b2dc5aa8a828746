// The runner's side of runner/protocol.h, for the library's backends and for C plugins.
#pragma once

#include <opsweep/backend.h>

#include <functional>

#include "harness/runner/protocol.h"

namespace opsweep {

struct ServerHooks {
  /// With 0 threads, as the user asked for it.
  std::function<Backend(int threads)> open;
  /// Waits for a request. Empty when there are no more.
  std::function<std::optional<std::string>()> receive;
  std::function<void(std::string reply)> send;
};

/// Answers requests until they end. It takes over this process's heap and its handler of SIGSEGV.
void serve_backend(SharedArea& shared, const ServerHooks& hooks);

}  // namespace opsweep
