#pragma once

#include <string>

#include "harness/host_tensor.h"

namespace opsweep {

/// What came of one call of a kernel, before the reference is asked.
struct Call {
  const std::vector<HostTensor>* inputs = nullptr;
  std::shared_ptr<const HostTensor> output{};
  std::string circumstance{};  ///< What sets it apart from the first call, to put before a failure's reason.
  std::string violation{};     ///< A stray write, a changed input, an unwritten element or a changing result.
  int threads = 0;             ///< If not those that the user asked for.
};

}  // namespace opsweep
