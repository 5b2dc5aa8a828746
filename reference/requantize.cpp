#include "reference/job.h"
#include "reference/output_stage.h"

namespace opsweep::reference {

void requantize(const Job& job) {
  const Problem& problem = job.problem();
  const auto op = problem.operation.as<Requantize>();
  const OutputStage stage{op.rounding, op.offset, op.min.value_or(INT32_MIN), op.max.value_or(INT32_MAX)};
  const OutputStage unclamped{op.rounding, op.offset, INT64_MIN, INT64_MAX};
  const std::size_t last = problem.inputs.size() - 1;
  const std::size_t channels = last > 0 ? problem.inputs[last].elements() : 1;

  job.for_each(problem.output.elements(), [&](std::size_t i, Emitter& out) {
    const auto of_channel = [&](std::size_t input) { return static_cast<int>(job.input(input).code(i % channels)); };
    const Wide sum = job.input(0).code(i) + (op.bias ? of_channel(1) : 0);
    const int multiplier = op.multiplier ? *op.multiplier : std::max(of_channel(last - 1), 0);
    const int shift = op.shift ? *op.shift : std::clamp(of_channel(last), -30, 31);
    const std::int64_t code = stage.code(sum, multiplier, shift);
    const auto overflows = [&] {
      const Wide with_offset = unclamped.code(sum, multiplier, shift);
      return OutputStage::overflows(sum, shift) || with_offset != saturate_int32(with_offset);
    };
    if (job.model().strict() || !overflows()) {
      out.code(i, code);
    } else {
      out.unjudged(i, static_cast<double>(code - op.offset));
    }
  });
}

}  // namespace opsweep::reference
