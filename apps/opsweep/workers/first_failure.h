#pragma once

#include "select/sweep_case.h"
#include "workers/settings.h"

namespace opsweep {

struct Failure {
  SweepCase one;
  Result result;
};

/// Thrown when SIGINT or SIGTERM ends a search.
struct Interrupted : std::exception {};

/// The first of `cases`, in their order, that fails, crashes or times out.
std::optional<Failure> first_failure(const std::vector<SweepCase>& cases, Settings settings);

}  // namespace opsweep
