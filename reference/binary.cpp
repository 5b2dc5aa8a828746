#include <opsweep/ops/binary.h>

#include "reference/clamp.h"
#include "reference/job.h"
#include "reference/subnormal.h"

namespace opsweep::reference {
namespace {

/// The element of `operand` that an element of `output` reads. Dimensions pair up from the last; a 1 repeats.
std::size_t source_of(std::size_t index, const Shape& operand, const Shape& output) {
  std::size_t source = 0;
  std::size_t stride = 1;
  for (std::size_t back = 1; back <= operand.size(); ++back) {
    const auto own = static_cast<std::size_t>(operand[operand.size() - back]);
    const auto full = static_cast<std::size_t>(output[output.size() - back]);
    source += (own == 1 ? 0 : index % full) * stride;
    stride *= own;
    index /= full;
  }
  return source;
}

double apply_binary(BinaryFunction fn, double x, double y) {
  if (fn == BinaryFunction::mul) return x * y;
  if (fn == BinaryFunction::div) return x / y;
  return fn == BinaryFunction::add ? x + y : x - y;
}

}  // namespace

void binary(const Job& job) {
  const Problem& problem = job.problem();
  const ErrorModel& model = job.model();
  const auto op = problem.operation.as<Binary>();
  const BinaryFunction fn = op.fn.value_or(BinaryFunction::add);
  const RealClamp clamp(op.clamp);
  const std::size_t count = problem.output.elements();
  const std::array whole{problem.inputs[0].elements() == count, problem.inputs[1].elements() == count};
  const auto operand = [&](std::size_t input, std::size_t i) {
    return job.input(input).real(whole.at(input) ? i : source_of(i, problem.inputs[input].shape, problem.output.shape));
  };
  const bool codes = is_quantized(problem.output.dtype);
  const double largest_term = codes ? model.largest * problem.output.qinfo.scale : HUGE_VAL;

  job.for_each(count, [&](std::size_t i, Emitter& out) {
    const double x = operand(0, i);
    const double y = operand(1, i);
    const double r = apply_binary(fn, x, y);
    const bool adds = fn == BinaryFunction::add || fn == BinaryFunction::sub;
    const double terms = adds ? std::abs(x) + std::abs(y) : std::abs(r);
    const double without_subnormals = apply_binary(fn, flushed(x), flushed(y));
    // An infinity times a subnormal may be NaN, and a term of over 2^128 steps is beyond float32.
    const bool judged = std::isfinite(r) ? terms <= largest_term
                                         : model.judges_special() && std::isnan(r) == std::isnan(without_subnormals);
    // A divisor that is flushed gives an infinity, and a code has no way to show a division by 0.
    const bool lacks_divisor = fn == BinaryFunction::div && flushed(y) == 0 && (codes || y != 0);
    if (judged && !lacks_divisor) {
      clamp.emit(out, i, r, model.formula * terms + std::abs(r - without_subnormals));
    } else {
      out.unjudged(i, clamp(r));
    }
  });
}

}  // namespace opsweep::reference
