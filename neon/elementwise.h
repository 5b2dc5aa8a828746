// The driver of every elementwise kernel. It owns threads, tails, alignment and broadcasting, so that a kernel is
// one loop over whole blocks of plain arrays.
#pragma once

#include "neon/host.h"
#include "ops/broadcast.h"
#include "ops/codes.h"

namespace opsweep::cpu {

/// Where an array of the kernel's comes from: an input, or one 32-bit value for every element.
struct Operand {
  /// The input of that index, broadcast to the output as in NumPy.
  static Operand input(const Problem& problem, std::size_t index) {
    return {index, {problem.inputs[index].shape, problem.output.shape}};
  }

  template <class T>
  static Operand constant(const Problem& problem, T value) {
    return {std::nullopt, {{}, problem.output.shape}, std::bit_cast<std::uint32_t>(value)};
  }

  std::optional<std::size_t> index;
  ops::Broadcast layout;
  std::uint32_t bits = 0;
};

/// One call's work: `count` elements of each operand and of the output, which may be the first operand.
struct Chunk {
  static constexpr std::size_t max_operands = 4;
  /// `count` is a multiple of this.
  static constexpr std::size_t granule = 64;

  std::array<const void*, max_operands> operands{};
  void* output = nullptr;
  std::size_t count = 0;
  bool stream = false;       ///< The output is aligned to a cache line, and should bypass the cache.
  bool interleaved = false;  ///< See for_streams.
};

using ChunkKernel = std::function<void(const Chunk&)>;

/// Writes `word` over `bytes`, and up to a cache line more, with the target's widest stores.
using WordFill = void (*)(std::byte* to, std::uint32_t word, std::size_t bytes);

/// Kernels call it through `elementwise` in simd/chunks.h.
Variants drive_chunks(const Problem& problem, const Host& host, const std::vector<Operand>& operands,
                      const ChunkKernel& kernel, WordFill fill);

}  // namespace opsweep::cpu
