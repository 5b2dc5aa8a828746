// Turns a launcher's Choice into a kernel that can be run on a command queue.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "opencl/plan.h"
#include "opencl/programs.h"

namespace opsweep::opencl {

/// A command queue, and the state that all launches on it share.
struct Queue {
  Queue(const cl::CommandQueue& queue, const std::string& source_dir);

  /// Throws Unsupported if the device has no room.
  [[nodiscard]] cl::Buffer allocate(std::size_t bytes) const;

  cl::CommandQueue commands;
  cl::Context context;
  cl::Device device;
  Limits limits;
  Programs programs;
  /// While a run is timed, the events of its commands.
  std::optional<std::vector<cl::Event>> timed;
};

/// Builds the programs of `choice` and binds their arguments. A `group_size` of 0 leaves the size to the launcher.
Kernel make_kernel(Queue& queue, const Choice& choice, bool vendor_primitives, std::size_t group_size);

}  // namespace opsweep::opencl
