#pragma once

#include "sweep/case_source.h"
#include "sweep/settings.h"

namespace opsweep {

struct Failure {
  Case one;
  Result result;
};

/// Thrown when SIGINT or SIGTERM ends a search.
struct Interrupted : std::exception {};

/// The first of `cases`, in their order, that fails, crashes or times out.
std::optional<Failure> first_failure(const std::vector<Case>& cases, Settings settings);

}  // namespace opsweep
