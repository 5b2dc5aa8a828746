// What the plugin's two forms share: that for XNNPACK of 2022, and that for the subgraphs of later ones.
#pragma once

#include <xnnpack.h>

#include "problem.h"

namespace opsweep::plugins::xnn {

/// One pool for the process, as XNNPACK advises. Null for one thread.
pthreadpool_t thread_pool(int threads);

/// Throws Refusal for what XNNPACK does not take.
void check(xnn_status status);

// Each form defines these.
Runner build(const Problem& problem);
const char* heeded_parameters(const char* op);

}  // namespace opsweep::plugins::xnn
