#include "neon/elementwise.h"

#include <hwy/detect_compiler_arch.h>

#include <cstring>
#include <utility>

namespace opsweep::cpu {
namespace {

constexpr std::size_t cache_line = 64;
/// Elements in a call when an operand is broadcast: few enough that the copies stay in the first-level cache.
constexpr std::size_t chunk_size = 2048;

/// Writes whole cache lines' worth, and so up to one too many.
template <class T>
void fill(std::byte* to, const std::byte* element, std::size_t count) {
  std::array<T, 16 / sizeof(T)> pattern;
  std::memcpy(pattern.data(), element, sizeof(T));
  pattern.fill(T{pattern[0]});
  for (std::size_t line = 0; line < count * sizeof(T); line += cache_line) {
    for (std::size_t i = 0; i < cache_line; i += sizeof(pattern)) std::memcpy(to + line + i, &pattern, sizeof(pattern));
  }
}

/// Shows an operand as a plain array, a chunk at a time. What repeats is laid out in scratch, once where it can be.
class Reader {
 public:
  Reader() = default;
  Reader(const ops::Broadcast& layout, const void* data, std::size_t size, std::byte* scratch)
      : layout_(&layout), data_(static_cast<const std::byte*>(data)), size_(size), scratch_(scratch) {}

  /// In elements.
  static std::size_t scratch_size(const ops::Broadcast& layout) {
    return layout.dense() ? 0 : std::min(layout.elements, chunk_size + std::min(layout.period, longest_tile));
  }

  const std::byte* read(std::size_t first, std::size_t count) {
    const ops::Broadcast& layout = *layout_;
    if (layout.dense()) return data_ + first * size_;
    const std::size_t phase = first % layout.period;
    const std::byte* period = data_ + (layout.index(first) - phase) * size_;
    if (phase + count <= layout.period) return period + phase * size_;
    if (layout.period > longest_tile || first % layout.span + count > layout.span) return gather(first, count);
    if (tiled_ != period) repeat(scratch_, period, 0, std::min(layout.span, layout.period + chunk_size));
    tiled_ = period;
    return scratch_ + phase * size_;
  }

 private:
  static constexpr std::size_t longest_tile = 4096;

  /// `count` elements of an endless repetition of `period`, from `phase` on.
  void repeat(std::byte* to, const std::byte* period, std::size_t phase, std::size_t count) const {
    const std::size_t length = layout_->period;
    if (length == 1) {
      if (size_ == 1) fill<std::uint8_t>(to, period, count);
      if (size_ == 2) fill<std::uint16_t>(to, period, count);
      if (size_ == 4) fill<std::uint32_t>(to, period, count);
      return;
    }
    const std::size_t head = std::min(count, length - phase);
    std::memcpy(to, period + phase * size_, head * size_);
    std::memcpy(to + head * size_, period, std::min(count - head, phase) * size_);
    for (std::size_t done = length; done < count; done *= 2) {
      std::memcpy(to + done * size_, to, std::min(done, count - done) * size_);
    }
  }

  const std::byte* gather(std::size_t first, std::size_t count) {
    const ops::Broadcast& layout = *layout_;
    // Each span reads the period after the last one's, until the next run out starts again.
    const auto outer = std::ranges::find(layout.runs, layout.span, &ops::Broadcast::Run::below);
    const std::size_t lap = layout.span * (outer == layout.runs.end() ? 1 : outer->size);
    for (std::size_t done = 0; done < count;) {
      const std::size_t at = first + done;
      const std::size_t lap_end = std::min(count, done + lap - at % lap);
      std::size_t phase = at % layout.period;
      std::size_t piece = layout.span - at % layout.span;
      for (const std::byte* period = data_ + (layout.index(at) - phase) * size_; done < lap_end;
           period += layout.period * size_) {
        piece = std::min(piece, lap_end - done);
        repeat(scratch_ + done * size_, period, std::exchange(phase, 0), piece);
        done += std::exchange(piece, layout.span);
      }
    }
    tiled_ = nullptr;
    return scratch_;
  }

  const ops::Broadcast* layout_ = nullptr;
  const std::byte* data_ = nullptr;
  std::size_t size_ = 0;
  std::byte* scratch_ = nullptr;
  const std::byte* tiled_ = nullptr;  ///< The period that scratch holds repetitions of.
};

class Driver {
 public:
  Driver(const Problem& problem, const Host& host, const std::vector<Operand>& operands, ChunkKernel kernel,
         bool stream)
      : partition_(host, problem.output.elements(), 1, Chunk::granule),
        kernel_(std::move(kernel)),
        output_size_(size_of(problem.output.dtype)),
        stream_(stream) {
    for (const Operand& operand : operands) {
      const std::size_t size = operand.index ? size_of(problem.inputs[*operand.index].dtype) : sizeof(operand.bits);
      sources_.push_back({operand, size, {partition_.parts(), Reader::scratch_size(operand.layout) * size}});
      if (!operand.layout.dense()) step_ = chunk_size;
    }
  }

  void operator()(const Arguments& arguments) const {
    partition_.run([&](std::size_t begin, std::size_t end, std::size_t part) { run(arguments, begin, end, part); });
  }

 private:
  struct Source {
    Operand operand;
    std::size_t size;
    Scratch<std::byte> scratch;
  };
  using Readers = std::array<Reader, Chunk::max_operands>;

  void run(const Arguments& arguments, std::size_t begin, std::size_t end, std::size_t part) const {
    Readers readers;
    for (std::size_t i = 0; i < sources_.size(); ++i) {
      const Operand& operand = sources_[i].operand;
      const void* data = operand.index ? arguments.inputs[*operand.index].host<const void>() : &operand.bits;
      readers[i] = {operand.layout, data, sources_[i].size, sources_[i].scratch[part]};
    }
    auto* output = arguments.output.host<std::byte>();
    // In place, the lines are in the cache already.
    Chunk chunk{.stream = stream_ && output != arguments.inputs[0].host<std::byte>()};
    while (begin < end) {
      std::byte* to = output + begin * output_size_;
      const std::size_t unaligned =
          chunk.stream ? -reinterpret_cast<std::uintptr_t>(to) % cache_line / output_size_ : 0;
      const std::size_t left = std::min(end - begin, unaligned > 0 ? unaligned : step_);
      chunk.count = left < Chunk::granule ? left : left - left % Chunk::granule;
      chunk.output = to;
      for (std::size_t i = 0; i < sources_.size(); ++i) chunk.operands[i] = readers[i].read(begin, chunk.count);
      if (chunk.count < Chunk::granule) {
        run_padded(chunk);
      } else {
        kernel_(chunk);
      }
      begin += chunk.count;
    }
  }

  /// A head or a tail goes through the same kernel, in copies that are a granule long.
  void run_padded(const Chunk& chunk) const {
    using Copy = std::array<std::uint32_t, Chunk::granule>;
    alignas(cache_line) std::array<Copy, Chunk::max_operands + 1> copies;
    Chunk padded{.output = &copies.back(), .count = Chunk::granule};
    for (std::size_t i = 0; i < sources_.size(); ++i) {
      copies[i] = {};
      padded.operands[i] = std::memcpy(&copies[i], chunk.operands[i], chunk.count * sources_[i].size);
    }
    kernel_(padded);
    std::memcpy(chunk.output, padded.output, chunk.count * output_size_);
  }

  Partition partition_;
  ChunkKernel kernel_;
  std::vector<Source> sources_;
  std::size_t output_size_;
  std::size_t step_ = SIZE_MAX;
  bool stream_;
};

}  // namespace

Variants elementwise(const Problem& problem, const Host& host, const std::vector<Operand>& operands,
                     const ChunkKernel& kernel) {
  const auto driver = [&](bool stream) {
    return [=, &problem, &host]() -> Kernel { return Driver(problem, host, operands, kernel, stream); };
  };
  Variants variants{{"vectors", driver(false)}};
  if constexpr (HWY_ARCH_X86 != 0) {
    variants.insert(host.streams(problem) ? variants.begin() : variants.end(), {"streamed", driver(true)});
  }
  return variants;
}

}  // namespace opsweep::cpu
