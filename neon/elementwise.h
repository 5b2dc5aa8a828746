// The driver of every elementwise kernel. It deals with threads, tails, alignment and broadcasting, so that the kernel
// itself is one loop over plain arrays (see simd/chunks.h).
//
// An operand is an array that the kernel reads, with one element for each element of the output. A chunk is the range
// of elements that one call of the kernel covers.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "core/device.h"
#include "core/problem.h"
#include "neon/host.h"
#include "neon/operand_reader.h"
#include "ops/broadcast.h"

namespace opsweep::cpu {

/// Where an operand comes from: an input of the problem, or a constant.
struct Operand {
  /// The input of that index, broadcast to the output as in NumPy.
  static Operand input(const Problem& problem, std::size_t index) {
    return {index, {problem.inputs[index].shape, problem.output.shape}};
  }

  /// The same 32-bit value for every element.
  template <class T>
  static Operand constant(const Problem& problem, T value) {
    return {std::nullopt, {{}, problem.output.shape}, std::bit_cast<std::uint32_t>(value)};
  }

  std::optional<std::size_t> index;  ///< Among the inputs; empty for a constant.
  ops::Broadcast layout;
  std::uint32_t bits = 0;  ///< Of a constant.
};

/// `count` elements of each operand and of the output. The output may be the first operand's memory.
struct Chunk {
  static constexpr std::size_t max_operands = 4;
  /// `count` is a multiple of this, which is whole quads on every target, so a kernel has no tail.
  static constexpr std::size_t granule = 64;

  std::array<const void*, max_operands> operands{};
  void* output = nullptr;
  std::size_t count = 0;
  bool non_temporal = false;  ///< Use non-temporal stores. The output then starts on a cache line.
  bool interleaved = false;   ///< See for_each_range in simd/loops.h.
};

using ChunkKernel = std::function<void(const Chunk&)>;

/// Kernels call this through `elementwise` in simd/chunks.h. It takes up to Chunk::max_operands operands.
/// Their elements, and the output's, must be 1, 2 or 4 bytes each.
Variants drive_chunks(const Problem& problem, const Host& host, const std::vector<Operand>& operands,
                      const ChunkKernel& kernel, PatternFill fill);

}  // namespace opsweep::cpu
