#include <opsweep/ops/quantize.h>

#include <algorithm>

#include "core/axis.h"
#include "harness/cases/recipe.h"

namespace opsweep::datasets {
namespace {

/// The axis of the channels; the rank if there is no such axis.
std::size_t channel_axis(const Params& params, const Shape& shape) {
  const std::int64_t axis = params.get_or<std::int64_t>("axis", -1);
  return std::min(axis_index(axis, shape), shape.size());
}

std::vector<TensorInfo> with_scales_and_offsets(const Params& params) {
  const TensorInfo input = main_tensor(params);
  if (!params.get_or("per_channel", false)) return {input};
  const std::size_t axis = channel_axis(params, input.shape);
  const Shape channels{axis < input.shape.size() ? input.shape[axis] : 1};
  return {input, {channels, DataType::f32}, {channels, DataType::s32}};
}

/// Scales at which the codes of `type` cover about `extent`, and offsets around the middle code.
void fill_scales_and_offsets(std::vector<HostTensor>& inputs, const Fill& fill, DataType type, double extent) {
  const auto [lowest, highest] = code_range(type);
  const double count = highest - lowest + 1;
  const Random random = fill.stream(1).random;
  for (std::size_t c = 0; c < inputs[1].size(); ++c) {
    const double scale = extent / count * random.real(2 * c, 0.7, 2.8);
    inputs[1].set(c, fill.name == "halves" ? std::ldexp(1, std::ilogb(scale)) : scale);
    inputs[2].set(c, type == DataType::qsymm16 ? 0 : lowest + count * random.real(2 * c + 1, 0.3, 0.7));
  }
}

/// Floats are worked back from codes that reach a little beyond the output's range.
void fill_for_quantize(const Params& params, Fill fill, std::vector<HostTensor>& inputs) {
  const auto op = from_params<Quantize>(params);
  const TensorInfo& info = inputs[0].info();
  const DataType type = op.out_dtype.value_or(DataType::qasymm8);
  if (op.per_channel) fill_scales_and_offsets(inputs, fill, type, is_float(info.dtype) ? 8 : 256.0 * info.qinfo.scale);
  const bool halves = fill.name == "halves";
  if (halves) fill.name = "uniform";
  if (fill.name != "uniform" || fill.range || !is_float(info.dtype)) {
    fill_tensor(inputs[0], fill);
    return;
  }

  std::size_t inner = 1;
  for (std::size_t d = channel_axis(params, info.shape) + 1; d < info.shape.size(); ++d)
    inner *= static_cast<std::size_t>(info.shape[d]);
  const CodeRange codes = code_range(type);
  const double margin = (codes.highest - codes.lowest) / 32.0;
  generate(inputs[0], fill.threads, [&](std::size_t i) {
    const auto of_channel = [&](std::size_t input) { return inputs[input].get(i / inner % inputs[input].size()); };
    const double steps = fill.random.real(i, codes.lowest - margin, codes.highest + margin) -
                         (op.out_qinfo ? op.out_qinfo->offset : of_channel(2));
    return (halves ? std::floor(steps) + 0.5 : steps) * (op.out_qinfo ? op.out_qinfo->scale : of_channel(1));
  });
}

void drop_qinfo_of_channels(Params& params) {
  if (params.get_or("per_channel", false)) params.erase("qinfo");
}

void fill_for_dequantize(const Params& params, Fill fill, std::vector<HostTensor>& inputs) {
  if (params.get<bool>("per_channel")) fill_scales_and_offsets(inputs, fill, inputs[0].info().dtype, 8);
  fill_tensor(inputs[0], fill);
}

Recipe quantize() { return {.fills = {"halves"}, .inputs = with_scales_and_offsets, .fill = fill_for_quantize}; }

Recipe dequantize() {
  return {.drop_unused = drop_qinfo_of_channels, .inputs = with_scales_and_offsets, .fill = fill_for_dequantize};
}

const Registration for_quantize("quantize", quantize);
const Registration for_dequantize("dequantize", dequantize);

}  // namespace
}  // namespace opsweep::datasets
