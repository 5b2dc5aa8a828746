// Chooses how an elementwise kernel divides its tensors among work-items. cl_kernels/elementwise.cl and broadcast.cl
// define the terms.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "opencl/plan.h"
#include "ops/broadcast.h"
#include "ops/codes.h"

namespace opsweep::opencl {

/// A kernel whose first arguments are input 0, the output, and a PacketGrid.
struct Elementwise {
  std::string file;
  std::string kernel;
  Defines defines;
  /// Bytes in the widest element that it reads or writes. It decides how many elements a packet has.
  std::size_t widest;
  /// The next arguments.
  std::vector<Argument> arguments;
  /// Each becomes a Layout of broadcast.cl, and these are the last arguments.
  std::vector<ops::Broadcast> layouts{};
};

/// The variants differ in how many packets a work-item takes, and how wide they are.
Choices elementwise(const Problem& problem, const Limits& limits, const Elementwise& kernel);

/// Any function from 8 bits to 8 bits.
Choices lookup(const Problem& problem, const Limits& limits, const ops::ByteTable& table);

}  // namespace opsweep::opencl
