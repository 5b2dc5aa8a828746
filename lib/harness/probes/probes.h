// A probe is a case on inputs that show what ordinary data hides in a long sum: a lost term, a rounded factor, a narrow
// accumulator. A kernel is chosen by shape, so a case's probes have its very shape and parameters.
#pragma once

#include "harness/cases/case.h"

namespace opsweep {

/// The probes of a valid case that is judged under `arithmetic`, without the case itself.
std::vector<Case> probes_of(const Case& valid, const Arithmetic& arithmetic = {});

/// For recipes: the fills that probe a sum of `terms` floats, or codes.
std::vector<std::string> probe_fills(DataType type, std::size_t terms, const Arithmetic& arithmetic);

/// An operator that adds up elements of its one input.
struct Reduction {
  std::size_t terms = 1;
  bool mean = false;
  bool squares = false;
};

/// For recipes: Recipe::probes of such an operator. An output of codes gets a scale at which one term shows.
std::vector<Params> reduction_probes(const Params& params, const Reduction& reduction, const Arithmetic& arithmetic);

}  // namespace opsweep
