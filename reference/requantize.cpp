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
    const Wide bias = op.bias ? of_channel(1) : 0;
    const Wide sum = job.input(0).code(i) + bias;
    const int multiplier = op.multiplier ? *op.multiplier : std::max(of_channel(last - 1), 0);
    const int shift = op.shift ? *op.shift : std::clamp(of_channel(last), -30, 31);
    const std::int64_t code = stage.code(sum, multiplier, shift);
    const auto overflows = [&] {
      const Wide with_offset = unclamped.code(sum, multiplier, shift);
      return OutputStage::overflows(sum, shift) || with_offset != saturate_int32(with_offset);
    };
    if (job.model().judges_special() || !overflows()) {
      const double factor = OutputStage::factor(multiplier, shift);
      const auto clamped = [&](double steps) {
        return std::clamp(steps, static_cast<double>(stage.min - op.offset),
                          static_cast<double>(stage.max - op.offset));
      };
      const double real = static_cast<double>(sum) * factor;
      const double terms = std::abs(static_cast<double>(sum - bias)) + std::abs(static_cast<double>(bias));
      const double error = 4 * job.model().rounding * terms * factor;
      out.scaled_code(i, code, clamped(real),
                      std::max(clamped(real + error) - clamped(real), clamped(real) - clamped(real - error)));
    } else {
      out.unjudged(i, static_cast<double>(code - op.offset));
    }
  });
}

}  // namespace opsweep::reference
