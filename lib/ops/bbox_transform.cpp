#include "ops/bbox_transform.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/arithmetic.h"
#include "ops/positive.h"

namespace opsweep::ops {
namespace {

void check_box_params(const BboxTransform& op) {
  check_positive(required(op.img_width, "img_width"), "img_width");
  check_positive(required(op.img_height, "img_height"), "img_height");
  check_positive(op.scale, "scale");
  for (const float weight : op.weights) {
    require(std::isfinite(weight) && weight != 0, "weights holds {}; each must be finite and not 0", weight);
  }
  require(!std::isnan(op.clip), "clip is NaN; it must be a number");
}

TensorInfo transformed_boxes(const BboxTransform& op, const Inputs& inputs) {
  using enum DataType;
  const TensorInfo& boxes = inputs[0];
  const TensorInfo& deltas = inputs[1];
  check_type(boxes.dtype, "boxes", {f32, f16, bf16, qasymm16});
  check_type(deltas.dtype, "deltas", {boxes.dtype == qasymm16 ? qasymm8 : boxes.dtype});
  if (boxes.dtype == qasymm16) check_qinfo(boxes.qinfo, "the qinfo of boxes", {{0.125F, 0}});
  check_rank(deltas, "deltas", 2);
  require(deltas.shape[1] % 4 == 0, "deltas has {} columns, but must have 4 for each class", deltas.shape[1]);
  check_shape(boxes, "boxes", {deltas.shape[0], 4});
  check_box_params(op);
  return {deltas.shape, boxes.dtype, boxes.qinfo};
}

}  // namespace

Definition bbox_transform() {
  return define<BboxTransform>({.summary = "Moves and resizes boxes by the deltas that a detector predicts",
                                .inputs = {{.name = "boxes"}, {.name = "deltas"}},
                                .output = transformed_boxes});
}

BoxTask::BoxTask(const Problem& problem) {
  const auto op = problem.operation.as<BboxTransform>();
  const bool codes = is_quantized(problem.output.dtype);
  const Quantization deltas = codes ? problem.inputs[1].qinfo : Quantization{};
  const double unit = codes ? 8 : 1;
  const std::array image{required(op.img_width, "img_width"), required(op.img_height, "img_height")};
  const double unscaling = op.apply_scale ? 1 : 1.0 / op.scale;
  out_factor = finite_float(unscaling);
  for (std::size_t axis = 0; axis < 2; ++axis) {
    shift_factor.at(axis) = finite_float(static_cast<double>(deltas.scale) / op.weights.at(axis));
    growth_factor.at(axis) = finite_float(deltas.scale * std::numbers::log2e / op.weights.at(axis + 2));
    const double last = std::max(std::floor(image.at(axis) / op.scale + 0.5F), 1.0F) - 1.0;
    limit.at(axis) = finite_float(std::min(last * unit * (op.apply_scale ? op.scale : 1), codes ? 65535 : HUGE_VAL));
    share_factor.at(axis) = limit.at(axis) > 0 ? finite_float(unscaling / limit.at(axis)) : 0;
  }
  largest_growth = static_cast<float>(std::clamp(op.clip * std::numbers::log2e, -200.0, 127.0));
  delta_offset = static_cast<float>(deltas.offset);
  pixel = finite_float(unit * op.scale);
  correction = op.correct_coords ? pixel : 0;
}

}  // namespace opsweep::ops
