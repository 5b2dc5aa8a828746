// Presents a broadcast operand to an elementwise kernel as a plain array, one chunk after another.
//
// In the terms of ops/broadcast.h, a period is a run of consecutive elements of the operand, and a span is the outputs
// that read one period over and over. A bias of C channels on an NHWC tensor has a period of C and a single span; on an
// NCHW tensor it has a period of 1 and spans of H * W. The phase is a position within the period.
//
// A chunk that lies within one pass over the period is read in place. Any other is copied to scratch memory.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "core/arithmetic.h"
#include "ops/broadcast.h"

namespace opsweep::cpu {

/// Repeats a 4-byte pattern over `bytes`, with the target's widest stores. It may write up to a cache line more.
using PatternFill = void (*)(std::byte* to, std::uint32_t pattern, std::size_t bytes);

/// The most that one chunk reads of a broadcast operand, so that the copy stays in the L1 cache.
inline constexpr std::size_t broadcast_chunk_bytes = 8192;

/// One thread's position in one operand.
class OperandReader {
 public:
  OperandReader() = default;
  /// Starts at output element `first`. `element_bytes` is 1, 2 or 4, and `scratch` is a Scratch array of
  /// scratch_bytes().
  OperandReader(const ops::Broadcast& layout, const void* data, std::size_t element_bytes, std::byte* scratch,
                PatternFill fill, std::size_t first)
      : layout_(&layout),
        data_(static_cast<const std::byte*>(data)),
        element_bytes_(element_bytes),
        scratch_(scratch),
        fill_(fill),
        next_(first) {
    if (!layout.dense()) seek();
  }

  static std::size_t scratch_bytes(const ops::Broadcast& layout, std::size_t element_bytes) {
    return layout.dense()
               ? 0
               : std::min(layout.elements * element_bytes,
                          broadcast_chunk_bytes + std::min(layout.period, longest_repeated_period) * element_bytes);
  }

  /// The next `count` elements, valid until the next call. Unless the operand is dense, they are at most
  /// broadcast_chunk_bytes.
  const std::byte* read(std::size_t count) {
    const ops::Broadcast& layout = *layout_;
    if (layout.dense()) return data_ + std::exchange(next_, next_ + count) * element_bytes_;
    if (next_ == span_end_) start_span();
    const std::byte* found = period_ + phase_ * element_bytes_;
    if (phase_ + count > layout.period) {
      if (layout.period > longest_repeated_period || next_ + count > span_end_) return gather(count);
      // Once a short period is repeated for a chunk's length and a period more, any phase can be read from that copy.
      if (repeated_ != period_) {
        repeat(scratch_, 0, std::min(layout.span, layout.period + broadcast_chunk_bytes / element_bytes_));
      }
      repeated_ = period_;
      found = scratch_ + phase_ * element_bytes_;
    }
    advance(count);
    return found;
  }

 private:
  /// In elements. A longer period is not kept repeated in scratch: the chunks that cross its end are gathered instead.
  static constexpr std::size_t longest_repeated_period = 4096;

  /// Finds the period and the phase of `next_`. That takes divisions, so start_span avoids it when it can.
  void seek() {
    const ops::Broadcast& layout = *layout_;
    const auto outer = std::ranges::find(layout.runs, layout.span, &ops::Broadcast::Run::below);
    phase_ = next_ % layout.period;
    period_ = data_ + (layout.index(next_) - phase_) * element_bytes_;
    span_end_ = round_up(next_ + 1, layout.span);
    consecutive_end_ = round_up(next_ + 1, layout.span * (outer == layout.runs.end() ? 1 : outer->size));
  }

  void start_span() {
    if (next_ == consecutive_end_) {
      seek();
    } else {
      period_ += layout_->period * element_bytes_;
      span_end_ += layout_->span;
    }
  }

  /// Moves on by `count` outputs, which must lie within the current span.
  void advance(std::size_t count) {
    next_ += count;
    phase_ = next_ == span_end_ || layout_->period == 1 ? 0 : (phase_ + count) % layout_->period;
  }

  /// Writes `count` elements of the endlessly repeated period, starting at `phase`.
  void repeat(std::byte* to, std::size_t phase, std::size_t count) const {
    const std::size_t length = layout_->period;
    if (length == 1) {
      fill_(to, fill_pattern(), count * element_bytes_);
      return;
    }
    const std::size_t head = std::min(count, length - phase);
    std::memcpy(to, period_ + phase * element_bytes_, head * element_bytes_);
    std::memcpy(to + head * element_bytes_, period_, std::min(count - head, phase) * element_bytes_);
    // Each copy doubles what has been written.
    for (std::size_t done = length; done < count; done *= 2) {
      std::memcpy(to + done * element_bytes_, to, std::min(done, count - done) * element_bytes_);
    }
  }

  /// The one element of the period, repeated to fill four bytes.
  [[nodiscard]] std::uint32_t fill_pattern() const {
    const auto byte = [&](std::size_t i) { return period_[i & (element_bytes_ - 1)]; };
    return std::bit_cast<std::uint32_t>(std::array{byte(0), byte(1), byte(2), byte(3)});
  }

  /// Builds a chunk in scratch, span by span.
  const std::byte* gather(std::size_t count) {
    for (std::size_t done = 0; done < count;) {
      if (next_ == span_end_) start_span();
      const std::size_t in_span = std::min(count - done, span_end_ - next_);
      repeat(scratch_ + done * element_bytes_, phase_, in_span);
      advance(in_span);
      done += in_span;
    }
    repeated_ = nullptr;
    return scratch_;
  }

  const ops::Broadcast* layout_ = nullptr;
  const std::byte* data_ = nullptr;
  std::size_t element_bytes_ = 0;
  std::byte* scratch_ = nullptr;
  PatternFill fill_ = nullptr;
  std::size_t next_ = 0;  ///< This and the two ends below are indices into the output.
  std::size_t span_end_ = 0;
  std::size_t consecutive_end_ = 0;  ///< Up to here, consecutive spans read consecutive periods.
  const std::byte* period_ = nullptr;
  std::size_t phase_ = 0;
  const std::byte* repeated_ = nullptr;  ///< The period that is repeated in scratch, if any.
};

}  // namespace opsweep::cpu
