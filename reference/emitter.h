#pragma once

#include <opsweep/element.h>

#include <limits>

#include "reference/error_model.h"

namespace opsweep::reference {

using Consumer = std::function<void(const ReferenceBlock&)>;

/// Takes results in real terms, adds what storing them in the output's type costs, and hands them on in blocks.
class Emitter {
 public:
  Emitter(const TensorInfo& output, const ErrorModel& model, const Consumer& consume);

  /// A real value, and the absolute error that computing it in float32 may have.
  void real(std::size_t index, double value, double bound);
  /// A real value that takes no arithmetic: a minimum, a clamp. Only its storing may round.
  void exact(std::size_t index, double value);
  /// A code that integer arithmetic defines. The relaxed tolerances allow a step.
  void code(std::size_t index, std::int64_t code) {
    push(index, saturate(static_cast<double>(code)), model_.extra_steps);
  }
  /// The same, or under `rounding=nearest` also the code of `value`, which a float computation may miss by `bound`.
  void scaled_code(std::size_t index, std::int64_t code, double value, double bound);
  /// An index or an s32, which no tolerance relaxes.
  void integer(std::size_t index, std::int64_t value) { push(index, static_cast<double>(value), 0); }
  /// Element `source` of `data`, which is of the output's type, with every bit kept.
  void same_bits(std::size_t index, const void* data, std::size_t source, bool judged = true);
  /// `value` rounded to the output's float type, with the sign of a zero. Any NaN serves for a NaN, and a zero for
  /// what is subnormal in float32. An emitter that is given one of these takes no other kind.
  void rounded_bits(std::size_t index, double value, bool judged);
  /// Any result passes. `value` is what the reference backend gives.
  void unjudged(std::size_t index, double value);

  /// See ReferenceBlock. It holds for all that this emitter is given.
  decltype(ReferenceBlock::also_right) also_right;

  void flush();

 private:
  static constexpr std::size_t block_size = 2048;

  void push(std::size_t index, double value, double bound) { push({index, value, bound}); }
  void push(const Expected& expected) {
    block_.push_back(expected);
    if (block_.size() == block_size) flush();
  }
  [[nodiscard]] double saturate(double code) const { return std::clamp<double>(code, range_.lowest, range_.highest); }
  void real_as_float(std::size_t index, double value, double bound);
  [[nodiscard]] Expected as_code(std::size_t index, double value, double bound) const;

  DataType type_;
  DataType read_as_;
  Quantization qinfo_;
  CodeRange range_;
  const ErrorModel& model_;
  const Consumer& consume_;
  std::vector<Expected> block_;
};

}  // namespace opsweep::reference
