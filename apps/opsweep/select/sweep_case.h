#pragma once

#include <functional>

#include "harness/cases/case.h"

namespace opsweep {

/// Where a case from a vector folder, or from `eval`, keeps its tensors.
struct CaseFiles {
  std::vector<std::string> inputs{};  ///< In the operator's order.
  std::string output{};
};

/// A case, with its files if its inputs do not come from the seed.
struct SweepCase : Case {
  SweepCase() = default;
  SweepCase(Case seeded) : Case(std::move(seeded)) {}  // NOLINT(*-explicit-*)

  std::optional<CaseFiles> files;
};

/// Gives the next case of a sweep, or nothing at its end.
using CaseSource = std::function<std::optional<SweepCase>()>;

inline CaseSource source_of(std::vector<SweepCase> cases) {
  return [cases = std::move(cases), next = std::size_t{0}]() mutable {
    return next < cases.size() ? std::optional(cases[next++]) : std::nullopt;
  };
}

}  // namespace opsweep
