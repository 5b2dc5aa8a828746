#include "neon/elementwise.h"

#include <hwy/detect_compiler_arch.h>

#include <cstring>
#include <utility>

namespace opsweep::cpu {
namespace {

constexpr std::size_t cache_line = 64;
/// What a call reads of an operand that is broadcast: so little that the copies stay in the first-level cache.
constexpr std::size_t chunk_bytes = 8192;

/// Shows an operand as a plain array, chunk after chunk. What repeats is laid out in scratch, once where it can be.
class Reader {
 public:
  Reader() = default;
  Reader(const ops::Broadcast& layout, const void* data, std::size_t size, std::byte* scratch, WordFill fill,
         std::size_t first)
      : layout_(&layout),
        data_(static_cast<const std::byte*>(data)),
        size_(size),
        scratch_(scratch),
        fill_(fill),
        next_(first) {
    if (!layout.dense()) seek();
  }

  static std::size_t scratch_bytes(const ops::Broadcast& layout, std::size_t size) {
    return layout.dense()
               ? 0
               : std::min(layout.elements * size, chunk_bytes + std::min(layout.period, longest_tile) * size);
  }

  /// The next `count` elements.
  const std::byte* read(std::size_t count) {
    const ops::Broadcast& layout = *layout_;
    if (layout.dense()) return data_ + std::exchange(next_, next_ + count) * size_;
    if (next_ == span_end_) start_span();
    const std::byte* found = period_ + phase_ * size_;
    if (phase_ + count > layout.period) {
      if (layout.period > longest_tile || next_ + count > span_end_) return gather(count);
      if (tiled_ != period_) repeat(scratch_, 0, std::min(layout.span, layout.period + chunk_bytes / size_));
      tiled_ = period_;
      found = scratch_ + phase_ * size_;
    }
    advance(count);
    return found;
  }

 private:
  static constexpr std::size_t longest_tile = 4096;

  /// Divisions are slow, so this runs only at the start, and when the run outside the span starts again.
  void seek() {
    const ops::Broadcast& layout = *layout_;
    const auto outer = std::ranges::find(layout.runs, layout.span, &ops::Broadcast::Run::below);
    phase_ = next_ % layout.period;
    period_ = data_ + (layout.index(next_) - phase_) * size_;
    span_end_ = round_up(next_ + 1, layout.span);
    lap_end_ = round_up(next_ + 1, layout.span * (outer == layout.runs.end() ? 1 : outer->size));
  }

  void start_span() {
    if (next_ == lap_end_) {
      seek();
    } else {
      period_ += layout_->period * size_;
      span_end_ += layout_->span;
    }
  }

  /// Within the span.
  void advance(std::size_t count) {
    next_ += count;
    phase_ = next_ == span_end_ || layout_->period == 1 ? 0 : (phase_ + count) % layout_->period;
  }

  /// `count` elements of an endless repetition of the period, from `phase` on.
  void repeat(std::byte* to, std::size_t phase, std::size_t count) const {
    const std::size_t length = layout_->period;
    if (length == 1) {
      fill_(to, repeated_word(), count * size_);
      return;
    }
    const std::size_t head = std::min(count, length - phase);
    std::memcpy(to, period_ + phase * size_, head * size_);
    std::memcpy(to + head * size_, period_, std::min(count - head, phase) * size_);
    for (std::size_t done = length; done < count; done *= 2) {
      std::memcpy(to + done * size_, to, std::min(done, count - done) * size_);
    }
  }

  [[nodiscard]] std::uint32_t repeated_word() const {
    const auto byte = [&](std::size_t i) { return period_[i & (size_ - 1)]; };
    return std::bit_cast<std::uint32_t>(std::array{byte(0), byte(1), byte(2), byte(3)});
  }

  const std::byte* gather(std::size_t count) {
    for (std::size_t done = 0; done < count;) {
      if (next_ == span_end_) start_span();
      const std::size_t piece = std::min(count - done, span_end_ - next_);
      repeat(scratch_ + done * size_, phase_, piece);
      advance(piece);
      done += piece;
    }
    tiled_ = nullptr;
    return scratch_;
  }

  const ops::Broadcast* layout_ = nullptr;
  const std::byte* data_ = nullptr;
  std::size_t size_ = 0;
  std::byte* scratch_ = nullptr;
  WordFill fill_ = nullptr;
  std::size_t next_ = 0;  ///< This and the two ends count outputs.
  std::size_t span_end_ = 0;
  std::size_t lap_end_ = 0;  ///< Until here, each span reads the period after the last one's.
  const std::byte* period_ = nullptr;
  std::size_t phase_ = 0;
  const std::byte* tiled_ = nullptr;  ///< The period that scratch holds repetitions of.
};

class Driver {
 public:
  Driver(const Problem& problem, const Host& host, const std::vector<Operand>& operands, ChunkKernel kernel,
         WordFill fill, bool stream, bool interleaved)
      : partition_(host, problem.output.elements(), 1, Chunk::granule),
        kernel_(std::move(kernel)),
        fill_(fill),
        output_size_(size_of(problem.output.dtype)),
        stream_(stream),
        interleaved_(interleaved) {
    for (const Operand& operand : operands) {
      const std::size_t size = operand.index ? size_of(problem.inputs[*operand.index].dtype) : sizeof(operand.bits);
      sources_.push_back({operand, size, {partition_.parts(), Reader::scratch_bytes(operand.layout, size)}});
      if (!operand.layout.dense()) step_ = std::min(step_, chunk_bytes / size);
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
      readers[i] = {operand.layout, data, sources_[i].size, sources_[i].scratch[part], fill_, begin};
    }
    auto* output = arguments.output.host<std::byte>();
    // In place, the lines are in the cache already.
    Chunk chunk{.stream = stream_ && output != arguments.inputs[0].host<std::byte>(), .interleaved = interleaved_};
    while (begin < end) {
      std::byte* to = output + begin * output_size_;
      const std::size_t unaligned =
          chunk.stream ? -reinterpret_cast<std::uintptr_t>(to) % cache_line / output_size_ : 0;
      const std::size_t left = std::min(end - begin, unaligned > 0 ? unaligned : step_);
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
  WordFill fill_;
  std::vector<Source> sources_;
  std::size_t output_size_;
  std::size_t step_ = SIZE_MAX;
  bool stream_;
  bool interleaved_;
};

}  // namespace

Variants drive_chunks(const Problem& problem, const Host& host, const std::vector<Operand>& operands,
                      const ChunkKernel& kernel, WordFill fill) {
  const auto driver = [&](bool stream, bool interleaved) {
    return
        [=, &problem, &host]() -> Kernel { return Driver(problem, host, operands, kernel, fill, stream, interleaved); };
  };
  Variants variants{{"vectors", driver(false, false)}};
  if constexpr (HWY_ARCH_X86 != 0) {
    host.offer_streamed(variants, problem, {"streamed", driver(true, false)});
    // A broadcast operand comes in chunks too short to be cut up.
    if (std::ranges::all_of(operands, &ops::Broadcast::dense, &Operand::layout)) {
      host.offer_streamed(variants, problem, {"interleaved", driver(true, true)});
    }
  }
  return variants;
}

}  // namespace opsweep::cpu
