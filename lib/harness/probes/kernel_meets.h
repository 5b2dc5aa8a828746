// Result::meets for a kernel that failed. A loose bound on ordinary data also passes a lost term, so an arithmetic
// counts only if the kernel keeps to it on the case's probes as well.
#pragma once

#include <opsweep/reference.h>

#include "harness/probes/probe.h"
#include "harness/trial/call.h"

namespace opsweep {

/// Calls the kernel that failed on a probe. Empty if it cannot be asked, or refuses.
using CallOnProbe = std::function<std::optional<Call>(const Probe&)>;

struct FailedCalls {
  const Case& one;
  std::span<const Call> calls;
  const Call& failed;  ///< One of `calls`.
  ReferenceOptions judged_under;
};

/// Without `call_on`, as for an output from a file, the one output has to tell.
std::string meets_of(const FailedCalls& failure, std::uint64_t seed, const CallOnProbe& call_on);

}  // namespace opsweep
