// The launch of every elementwise kernel: see cl_kernels/elementwise.cl.
#pragma once

#include "opencl/plan.h"
#include "ops/broadcast.h"
#include "ops/codes.h"

namespace opsweep::opencl {

/// A kernel whose first arguments are input 0, the output, and a Walk.
struct Elementwise {
  std::string file;
  std::string kernel;
  Defines defines;
  /// Bytes in the widest element that it reads or writes. Sixteen bytes of those make a packet.
  std::size_t widest;
  /// The next arguments.
  std::vector<Argument> arguments;
  /// Each becomes a Layout, and these are the last arguments.
  std::vector<ops::Broadcast> layouts{};
};

Choices elementwise(const Problem& problem, const Limits& limits, const Elementwise& kernel);

/// Any function from 8 bits to 8 bits.
Choices lookup(const Problem& problem, const Limits& limits, const ops::ByteTable& table);

}  // namespace opsweep::opencl
