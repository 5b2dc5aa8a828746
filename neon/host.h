// The interface between the CPU backend and its kernels.
//
// A target is an instruction set, such as NEON or AVX2. Highway compiles each operator's file once for each target, and
// the file defines, in that target's namespace,
//
//   Variants NAME(const Problem&, const Host&)
//
// which lists the kernels that can compute the problem, best first. To write one, start from simd/simd.h.
#pragma once

#include <cstddef>

#include "core/arithmetic.h"
#include "core/device.h"
#include "core/problem.h"

namespace opsweep::cpu {

/// The facts about the machine that a kernel is chosen and sized by.
struct Host {
  std::size_t threads = 1;
  std::size_t cache_bytes = 0;  ///< Of the last-level cache.

  /// Whether the first input and the output together overflow the cache, so that non-temporal stores should pay.
  [[nodiscard]] bool exceeds_cache(const Problem& problem) const {
    return problem.inputs[0].bytes() + problem.output.bytes() > cache_bytes;
  }

  /// Adds a variant that uses non-temporal stores: first in the list if the problem exceeds the cache, otherwise last.
  void offer_streamed(Variants& variants, const Problem& problem, const Variants::value_type& variant) const {
    variants.insert(exceeds_cache(problem) ? variants.begin() : variants.end(), variant);
  }
};

/// An operator's entry function. Both arguments must outlive the calls to the variants' `build`.
using VariantsFunction = Variants (*)(const Problem&, const Host&);

}  // namespace opsweep::cpu
