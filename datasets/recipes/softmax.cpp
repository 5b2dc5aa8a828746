#include <opsweep/ops/softmax.h>

#include <limits>

#include "core/axis.h"
#include "harness/cases/recipe.h"

namespace opsweep::datasets {
namespace {

/// As an attention mask leaves a line: the first elements, or the last, or all but one, are -inf or the lowest code.
void mask_lines(HostTensor& logits, const Fill& fill) {
  const Random random = fill.stream(1).random;
  const std::size_t length = fill.line_length;
  for (std::size_t i = 0; i < logits.size(); ++i) {
    const std::size_t line = i / (length * fill.line_stride) * fill.line_stride + i % fill.line_stride;
    const std::size_t position = i / fill.line_stride % length;
    const std::size_t edge = random.below(line, length);
    const std::array kept{position >= edge, position <= edge, position == edge, line % 8 != 7 && position % 2 == 0};
    if (!kept.at(line % kept.size())) logits.set(i, -std::numeric_limits<double>::infinity());
  }
}

/// About six elements of each line stand out. With uniform codes, a long line would give only the lowest output.
void raise_a_few(HostTensor& logits, const Fill& fill, double beta) {
  const TensorInfo& info = logits.info();
  const bool codes = is_quantized(info.dtype);
  const double top = codes ? code_range(info.dtype).highest : 4;
  const double step = 1 / (beta * (codes ? info.qinfo.scale : 1));
  const double bottom = codes ? code_range(info.dtype).lowest : std::max(top - 24 * step, -6e4);
  const Random random = fill.stream(1).random;
  generate(logits, fill.threads, [&](std::size_t i) {
    const bool raised = random.below(i, fill.line_length) < 6;
    if (raised) return fill.random.real(i, std::max(top - 3 * step, bottom), top);
    return fill.random.real(i, bottom, std::max(top - 12 * step, bottom));
  });
}

void fill_logits(const Params& params, Fill fill, std::vector<HostTensor>& inputs) {
  const auto op = from_params<Softmax>(params);
  const Shape& shape = inputs[0].info().shape;
  const std::size_t axis = axis_index(op.axis, shape);
  fill.line_length = static_cast<std::size_t>(shape[axis]);
  for (std::size_t d = axis + 1; d < shape.size(); ++d) {
    (op.flatten ? fill.line_length : fill.line_stride) *= static_cast<std::size_t>(shape[d]);
  }

  if (fill.name == "peaks") {
    raise_a_few(inputs[0], fill, op.beta);
    return;
  }
  const bool masked = fill.name == "masked";
  if (masked) fill.name = "uniform";
  fill_tensor(inputs[0], fill);
  if (masked) mask_lines(inputs[0], fill);
}

std::vector<Params> softmax_probes(const Params& params, const Arithmetic& arithmetic) {
  std::vector<Params> probes;
  // On other data, every result of a long line of codes is the lowest code.
  if (is_quantized(main_tensor(params).dtype)) probes.push_back({{"fill", std::string("peaks")}});
  // An approximate exp could hide a term that is lost from the total. In a constant line its errors cancel.
  if (arithmetic.functions != Arithmetic::Functions{}) probes.push_back({{"fill", std::string("constant")}});
  return probes;
}

Recipe softmax() { return {.fills = {"masked", "peaks"}, .fill = fill_logits, .probes = softmax_probes}; }

const Registration for_softmax("softmax", softmax);
const Registration for_log_softmax("log_softmax", softmax);

}  // namespace
}  // namespace opsweep::datasets
