#pragma once

#include "harness/cases/case.h"

namespace opsweep {

/// One of `probes_of`, with its inputs.
struct Probe {
  Probe(Case valid, std::uint64_t seed, int threads) : one(std::move(valid)), inputs(make_inputs(one, seed, threads)) {}

  Case one;
  std::vector<HostTensor> inputs;
};

}  // namespace opsweep
