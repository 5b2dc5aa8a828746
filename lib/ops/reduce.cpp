#include "ops/reduce.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/arithmetic.h"

namespace opsweep::ops {
namespace {

bool gives_index(std::optional<ReduceFunction> fn) {
  return fn == ReduceFunction::argmin || fn == ReduceFunction::argmax;
}

std::vector<bool> reduced_axes(const Reduce& op, const Shape& shape) {
  const std::vector<int>& axes = required(op.axes, "axes");
  require(!axes.empty(), "axes is empty; name at least one");
  std::vector<bool> is_reduced(shape.size());
  for (const int axis : axes) {
    const std::size_t resolved = resolve_axis(axis, shape);
    require(!is_reduced[resolved], "axes names axis {} twice", resolved);
    is_reduced[resolved] = true;
  }
  return is_reduced;
}

void fill_reduce_defaults(Reduce& op, const Inputs& inputs) {
  default_if(is_quantized(inputs[0].dtype) && !gives_index(op.fn), op.out_qinfo, inputs[0].qinfo);
}

TensorInfo reduced_tensor(const Reduce& op, const Inputs& inputs) {
  using enum DataType;
  using enum ReduceFunction;
  const TensorInfo& input = inputs[0];
  const ReduceFunction fn = required(op.fn, "fn");
  check_type(input.dtype, "input", {f32, f16, bf16, s32, qasymm8, qasymm8_signed});
  require(input.dtype != s32 || (fn != mean && fn != sum_square && fn != prod),
          "s32 has no {} (it has: sum, min, max, argmin, argmax)", name_of(fn));

  const std::vector<bool> is_reduced = reduced_axes(op, input.shape);
  TensorInfo result{{}, gives_index(fn) ? s32 : input.dtype, op.out_qinfo.value_or(Quantization{})};
  for (std::size_t axis = 0; axis < is_reduced.size(); ++axis) {
    if (!is_reduced[axis] || op.keep_dims) result.shape.push_back(is_reduced[axis] ? 1 : input.shape[axis]);
  }
  if (gives_index(fn)) {
    const auto axes = std::ranges::count(is_reduced, true);
    const std::size_t length = input.elements() / result.elements();
    require(axes == 1, "{} takes one axis, but axes has {}", name_of(fn), axes);
    require(length <= INT32_MAX, "the axis has {} elements, and an s32 index stops at 2^31 - 1", length);
  }
  return result;
}

ReduceForm form_of(ReduceFunction fn) {
  using enum ReduceFunction;
  if (gives_index(fn)) return ReduceForm::index;
  if (fn == min || fn == max) return ReduceForm::peak;
  if (fn == prod) return ReduceForm::product;
  return fn == sum_square ? ReduceForm::squares : ReduceForm::sum;
}

/// Kernels multiply whole numbers of steps, and count the product's exponent in 32 bits.
void check_exponent_fits(const TensorInfo& input, std::size_t factors) {
  const CodeRange codes = code_range(input.dtype);
  const auto widest =
      static_cast<std::uint32_t>(std::max(codes.highest - input.qinfo.offset, input.qinfo.offset - codes.lowest));
  const std::size_t most = (INT32_MAX - 256) / static_cast<std::size_t>(std::bit_width(widest));
  if (factors <= most) return;
  throw Unsupported(fmt::format("a quantized product has {} factors; the kernels take {}", factors, most));
}

}  // namespace

Definition reduce() {
  return define<Reduce>({.summary = "A sum, mean, product, extreme or its index, over any set of axes",
                         .fill_defaults = fill_reduce_defaults,
                         .output = reduced_tensor});
}

ReduceTask::ReduceTask(const Problem& problem) {
  const auto op = problem.operation.as<Reduce>();
  const ReduceFunction fn = required(op.fn, "fn");
  form = form_of(fn);
  negated = fn == ReduceFunction::min || fn == ReduceFunction::argmin;
  join_axes(problem.inputs[0].shape, reduced_axes(op, problem.inputs[0].shape));
  set_scaling(fn, problem.inputs[0], problem.output);
}

void ReduceTask::join_axes(const Shape& shape, const std::vector<bool>& is_reduced) {
  std::vector<std::size_t> sizes;  // The innermost first.
  bool previous = false;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (sizes.empty()) along = is_reduced[axis];
    if (sizes.empty() || is_reduced[axis] != previous) sizes.push_back(1);
    sizes.back() *= static_cast<std::size_t>(shape[axis]);
    previous = is_reduced[axis];
  }
  sizes.resize(max_rank, 1);
  columns = sizes[0];
  rows = sizes[1];
  std::size_t stride = rows * columns;
  for (std::size_t i = 2; i < max_rank; stride *= sizes[i++]) {
    Walk& walk = (i % 2 == 0) == along ? reduced : kept;
    walk.sizes.at(i / 2 - 1) = sizes[i];
    walk.strides.at(i / 2 - 1) = stride;
  }
}

void ReduceTask::set_scaling(ReduceFunction fn, const TensorInfo& input, const TensorInfo& output) {
  using enum ReduceFunction;
  const std::size_t count = length() * reduced.count();
  const bool codes = is_quantized(output.dtype);
  const double scale = codes ? input.qinfo.scale : 1;
  const double out_scale = codes ? output.qinfo.scale : 1;
  if (fn == prod && codes) {
    check_exponent_fits(input, count);
    const double log2_factor = static_cast<double>(count) * std::log2(scale) - std::log2(out_scale);
    factor = static_cast<float>(std::exp2(log2_factor - std::floor(log2_factor)));
    exponent = static_cast<std::int32_t>(std::clamp<double>(std::floor(log2_factor), INT32_MIN, 64));
    return;
  }
  const double divisor = fn == mean ? static_cast<double>(count) : 1;
  factor = finite_float((negated ? -scale : scale) * (fn == sum_square ? scale : 1) / divisor / out_scale);
}

}  // namespace opsweep::ops
