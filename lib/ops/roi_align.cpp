#include "ops/roi_align.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "ops/positive.h"

namespace opsweep::ops {
namespace {

/// A bin's cost grows with it, whatever the size of the image.
constexpr int max_sampling_ratio = 65536;

void fill_roi_defaults(RoiAlign& op, const Inputs& inputs) {
  default_if(is_quantized(inputs[0].dtype), op.out_qinfo, inputs[0].qinfo);
}

TensorInfo pooled_regions(const RoiAlign& op, const Inputs& inputs) {
  using enum DataType;
  const TensorInfo& input = inputs[0];
  const TensorInfo& rois = inputs[1];
  check_type(input.dtype, "input", {f32, f16, bf16, qasymm8, qasymm8_signed});
  check_rank(input, "input", 4);
  check_type(rois.dtype, "rois", {is_float(input.dtype) ? input.dtype : qasymm16});
  if (rois.dtype == qasymm16) check_qinfo(rois.qinfo, "the qinfo of rois", {{0.125F, 0}});
  check_rank(rois, "rois", 2);
  check_shape(rois, "rois", {rois.shape[0], 5});

  const auto [height, width] = required(op.pooled, "pooled");
  require(height >= 1 && width >= 1, "pooled is {}:{}; both must be at least 1", height, width);
  check_positive(op.spatial_scale, "spatial_scale");
  require(op.sampling_ratio <= max_sampling_ratio, "sampling_ratio is {}; the limit is {}", op.sampling_ratio,
          max_sampling_ratio);
  const Shape shape = op.layout == Layout::nchw ? Shape{rois.shape[0], input.shape[1], height, width}
                                                : Shape{rois.shape[0], height, width, input.shape[3]};
  return {shape, input.dtype, op.out_qinfo.value_or(Quantization{})};
}

/// What is read depends on the regions. This counts one sample for each output, and the input at most once.
Workload sampling_workload(const Problem& problem) {
  const std::size_t written = problem.output.bytes();
  return {written + problem.inputs[1].bytes() + std::min(problem.inputs[0].bytes(), 4 * written),
          problem.output.elements()};
}

}  // namespace

Definition roi_align() {
  return define<RoiAlign>({.summary = "Resamples regions of a feature map to a fixed size",
                           .inputs = {{.name = "input"}, {.name = "rois"}},
                           .fill_defaults = fill_roi_defaults,
                           .output = pooled_regions,
                           .workload = sampling_workload});
}

RoiTask::RoiTask(const Problem& problem)
    : op(problem.operation.as<RoiAlign>()),
      rois(static_cast<std::size_t>(problem.output.shape[0])),
      images(static_cast<std::size_t>(problem.inputs[0].shape[0])),
      channels(static_cast<std::size_t>(problem.inputs[0].shape[op.layout == Layout::nchw ? 1 : 3])),
      roi_scale(op.spatial_scale / (is_quantized(problem.output.dtype) ? 8.0F : 1.0F)) {
  const TensorInfo& input = problem.inputs[0];
  const auto axis_at = [&](std::size_t axis) {
    const Lines lines = lines_along(input.shape, axis);
    if (lines.length > 1U << 22U) {
      throw Unsupported(fmt::format("the image has a side of {} pixels; the kernels take 2^22", lines.length));
    }
    const std::size_t sampled = op.sampling_ratio > 0 ? 2 * static_cast<std::size_t>(op.sampling_ratio) : SIZE_MAX;
    return RoiAxis{lines.length, lines.inner, static_cast<std::size_t>(problem.output.shape[axis]),
                   std::min(lines.length, sampled)};
  };
  y = axis_at(op.layout == Layout::nchw ? 2 : 1);
  x = axis_at(op.layout == Layout::nchw ? 3 : 2);
  if (is_quantized(input.dtype)) factor = finite_float(double{input.qinfo.scale} / problem.output.qinfo.scale);
}

}  // namespace opsweep::ops
