#pragma once

#include <functional>

#include "datasets/core/case.h"

namespace opsweep {

/// Gives the next case of a sweep, or nothing at its end.
using CaseSource = std::function<std::optional<Case>()>;

inline CaseSource source_of(std::vector<Case> cases) {
  return [cases = std::move(cases), next = std::size_t{0}]() mutable {
    return next < cases.size() ? std::optional(cases[next++]) : std::nullopt;
  };
}

}  // namespace opsweep
