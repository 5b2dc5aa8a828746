#pragma once

#include <functional>

#include "harness/cases/case.h"

namespace opsweep {

/// The operator of a vector folder's case that brings its own expected values and bounds.
inline constexpr std::string_view custom_op = "custom";

/// Where a case from a vector folder, or from `eval`, keeps its tensors.
struct CaseFiles {
  std::vector<std::string> inputs{};  ///< In the operator's order. For `custom`, the expected values and the bounds.
  std::string output{};

  // What the folder says of that output.
  std::string unsupported{};  ///< Why there is none.
  Arithmetic arithmetic{};
  std::vector<double> times_ns{};
};

/// A case, with its files if its inputs do not come from the seed.
struct SweepCase : Case {
  SweepCase() = default;
  SweepCase(Case seeded) : Case(std::move(seeded)) {}  // NOLINT(*-explicit-*)

  std::optional<CaseFiles> files;
};

inline SweepCase custom_case() {
  SweepCase one;
  one.id = one.name = one.operation.name = custom_op;
  return one;
}

/// Gives the next case of a sweep, or nothing at its end.
using CaseSource = std::function<std::optional<SweepCase>()>;

inline CaseSource source_of(std::vector<SweepCase> cases) {
  return [cases = std::move(cases), next = std::size_t{0}]() mutable {
    return next < cases.size() ? std::optional(cases[next++]) : std::nullopt;
  };
}

}  // namespace opsweep
