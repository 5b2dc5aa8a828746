#include "neon/elementwise.h"

#include <hwy/detect_compiler_arch.h>
#include <opsweep/tensor_info.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "core/device.h"
#include "core/problem.h"
#include "neon/cache.h"
#include "neon/host.h"
#include "neon/operand_reader.h"
#include "neon/partition.h"
#include "neon/scratch.h"
#include "ops/broadcast.h"

namespace opsweep::cpu {
namespace {

/// The Kernel of an elementwise operator: cuts each thread's part into chunks, and calls the ChunkKernel on each.
class Driver {
 public:
  Driver(const Problem& problem, const Host& host, const std::vector<Operand>& operands, ChunkKernel kernel,
         PatternFill fill, bool non_temporal, bool interleaved)
      : partition_(host, problem.output.elements(), 1, Chunk::granule),
        kernel_(std::move(kernel)),
        fill_(fill),
        output_element_bytes_(size_of(problem.output.dtype)),
        non_temporal_(non_temporal),
        interleaved_(interleaved) {
    for (const Operand& operand : operands) {
      const std::size_t size = operand.index ? size_of(problem.inputs[*operand.index].dtype) : sizeof(operand.bits);
      sources_.push_back({operand, size, {partition_.parts(), OperandReader::scratch_bytes(operand.layout, size)}});
      if (!operand.layout.dense()) longest_chunk_ = std::min(longest_chunk_, broadcast_chunk_bytes / size);
    }
  }

  void operator()(const Arguments& arguments) const {
    partition_.run([&](std::size_t begin, std::size_t end, std::size_t part) { run(arguments, begin, end, part); });
  }

 private:
  struct Source {
    Operand operand;
    std::size_t element_bytes;
    Scratch<std::byte> scratch;
  };
  using Readers = std::array<OperandReader, Chunk::max_operands>;

  void run(const Arguments& arguments, std::size_t begin, std::size_t end, std::size_t part) const {
    Readers readers;
    for (std::size_t i = 0; i < sources_.size(); ++i) {
      const Operand& operand = sources_[i].operand;
      const void* data = operand.index ? arguments.inputs[*operand.index].host<const void>() : &operand.bits;
      readers[i] = {operand.layout, data, sources_[i].element_bytes, sources_[i].scratch[part], fill_, begin};
    }
    auto* output = arguments.output.host<std::byte>();
    // In place, the loads have just brought the output into the cache, so non-temporal stores would gain nothing.
    Chunk chunk{.non_temporal = non_temporal_ && output != arguments.inputs[0].host<std::byte>(),
                .interleaved = interleaved_};
    while (begin < end) {
      std::byte* to = output + begin * output_element_bytes_;
      // Non-temporal stores need alignment, so the elements before the first cache line are a short chunk of their own.
      const std::size_t unaligned = chunk.non_temporal ? bytes_to_cache_line(to) / output_element_bytes_ : 0;
      const std::size_t left = std::min(end - begin, unaligned > 0 ? unaligned : longest_chunk_);
      chunk.count = left < Chunk::granule ? left : left - left % Chunk::granule;
      chunk.output = to;
      for (std::size_t i = 0; i < sources_.size(); ++i) chunk.operands[i] = readers[i].read(chunk.count);
      if (chunk.count < Chunk::granule) {
        run_padded(chunk);
      } else {
        kernel_(chunk);
      }
      begin += chunk.count;
    }
  }

  /// Runs a chunk shorter than a granule on zero-padded copies, so that a head or a tail gets the same arithmetic.
  void run_padded(const Chunk& chunk) const {
    using Copy = std::array<std::uint32_t, Chunk::granule>;
    alignas(cache_line_bytes) std::array<Copy, Chunk::max_operands + 1> copies;
    Chunk padded{.output = &copies.back(), .count = Chunk::granule};
    for (std::size_t i = 0; i < sources_.size(); ++i) {
      copies[i] = {};
      padded.operands[i] = std::memcpy(&copies[i], chunk.operands[i], chunk.count * sources_[i].element_bytes);
    }
    kernel_(padded);
    std::memcpy(chunk.output, padded.output, chunk.count * output_element_bytes_);
  }

  Partition partition_;
  ChunkKernel kernel_;
  PatternFill fill_;
  std::vector<Source> sources_;
  std::size_t output_element_bytes_;
  std::size_t longest_chunk_ = SIZE_MAX;  ///< In elements. Only a broadcast operand limits it.
  bool non_temporal_;
  bool interleaved_;
};

}  // namespace

Variants drive_chunks(const Problem& problem, const Host& host, const std::vector<Operand>& operands,
                      const ChunkKernel& kernel, PatternFill fill) {
  const auto driver = [&](bool non_temporal, bool interleaved) {
    return [=, &problem, &host]() -> Kernel {
      return Driver(problem, host, operands, kernel, fill, non_temporal, interleaved);
    };
  };
  Variants variants{{"vectors", driver(false, false)}};
  if constexpr (HWY_ARCH_X86 != 0) {
    host.offer_streamed(variants, problem, {"streamed", driver(true, false)});
    // The chunks of a broadcast operand are too short to be cut into interleaved ranges.
    if (std::ranges::all_of(operands, &ops::Broadcast::dense, &Operand::layout)) {
      host.offer_streamed(variants, problem, {"interleaved", driver(true, true)});
    }
  }
  return variants;
}

}  // namespace opsweep::cpu
