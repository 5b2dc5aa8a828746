#include "ops/attention.h"

#include <cmath>
#include <utility>

namespace opsweep::ops {
namespace {

void check_mask(const TensorInfo& mask, DataType type, const Shape& logits) {
  check_type(mask.dtype, "mask", {type});
  bool fits = mask.shape.size() <= logits.size();
  for (std::size_t back = 1; fits && back <= mask.shape.size(); ++back) {
    const std::int64_t size = mask.shape[mask.shape.size() - back];
    fits = size == 1 || size == logits[logits.size() - back];
  }
  require(fits, "mask has shape {}, which does not broadcast to {}", to_string(mask.shape), to_string(logits));
}

TensorInfo output(const Attention& op, const Inputs& inputs) {
  constexpr std::array names{"input", "keys", "values"};
  for (std::size_t i = 0; i < names.size(); ++i) {
    check_float(inputs[i].dtype, names.at(i));
    check_rank(inputs[i], names.at(i), 4);
    require(std::cmp_less_equal(inputs[i].shape[3], max_head_depth), "{} has heads of {} elements; the limit is {}",
            names.at(i), inputs[i].shape[3], max_head_depth);
  }
  const Shape& q = inputs[0].shape;
  const Shape& k = inputs[1].shape;
  const std::int64_t value_depth = inputs[2].shape[3];
  require(q[1] % k[1] == 0, "keys has {} heads, which does not divide the input's {}", k[1], q[1]);
  require(std::max(q[2], k[2]) <= 1 << 30, "there are {} queries and {} keys; the limit is 2^30", q[2], k[2]);
  check_shape(inputs[1], "keys", {q[0], k[1], k[2], q[3]});
  check_shape(inputs[2], "values", {q[0], k[1], k[2], value_depth});
  check_type(inputs[2].dtype, "values", {inputs[1].dtype});
  require(std::isfinite(op.scale), "scale is {}; it must be finite", op.scale);
  require(op.softcap == 0 || (op.softcap >= 0x1p-60F && op.softcap <= 0x1p60F),
          "softcap is {}; it must be 0, or from 2^-60 to 2^60", op.softcap);
  require(op.window >= 0, "window is {}; it must be at least 0", op.window);
  if (op.mask) check_mask(inputs[3], inputs[0].dtype, {q[0], q[1], q[2], k[2]});
  if (op.lengths) {
    check_type(inputs.back().dtype, "lengths", {DataType::s32});
    check_shape(inputs.back(), "lengths", {q[0]});
  }
  return {{q[0], q[1], q[2], value_depth}, inputs[0].dtype};
}

/// Only the keys that a query sees count, as if every length were the whole cache.
Workload attention_workload(const Problem& problem) {
  const AttentionTask task(problem);
  const auto length = static_cast<std::int64_t>(task.keys);
  const auto count = [](KeyRange range) {
    return static_cast<std::size_t>(std::max<std::int64_t>(range.end - range.begin, 0));
  };
  std::size_t logits = 0;
  for (std::size_t query = 0; query < task.queries; ++query) logits += count(task.visible(query, length));
  const std::size_t unseen =
      task.keys - count({task.visible(0, length).begin, task.visible(task.queries - 1, length).end});
  const std::size_t for_each_key = task.batches * task.key_heads * (task.depth + task.value_depth);
  return {one_pass(problem).bytes - unseen * for_each_key * size_of(problem.inputs[1].dtype),
          2 * logits * task.group * for_each_key};
}

}  // namespace

Definition attention() {
  return define<Attention>({.summary = "softmax(scale Q K^T + mask) V, with grouped heads, causal masks and windows",
                            .inputs = {{.name = "input"},
                                       {.name = "keys"},
                                       {.name = "values"},
                                       {.name = "mask", .enabled_by = "mask"},
                                       {.name = "lengths", .enabled_by = "lengths"}},
                            .output = output,
                            .workload = attention_workload});
}

AttentionTask::AttentionTask(const Problem& problem) {
  const auto op = problem.operation.as<Attention>();
  const auto size = [&](std::size_t input, std::size_t d) {
    return static_cast<std::size_t>(problem.inputs[input].shape[d]);
  };
  batches = size(0, 0);
  key_heads = size(1, 1);
  group = size(0, 1) / key_heads;
  queries = size(0, 2);
  keys = size(1, 2);
  depth = size(0, 3);
  value_depth = size(2, 3);
  scale = op.scale != 0 ? op.scale : static_cast<float>(1 / std::sqrt(depth));
  softcap = op.softcap;
  causal = op.causal;
  window = op.window;
  std::copy_n(problem.strides_of(1).begin(), key_strides.size(), key_strides.begin());
  std::copy_n(problem.strides_of(2).begin(), value_strides.size(), value_strides.begin());
  if (op.lengths) lengths_input = problem.inputs.size() - 1;
  if (!op.mask) return;
  mask_input = 3;
  const Shape& shape = problem.inputs[mask_input].shape;
  for (std::size_t d = 0; d < shape.size(); ++d)
    mask_strides.at(4 - shape.size() + d) = shape[d] == 1 ? 0 : span_of(shape, d + 1, shape.size());
}

}  // namespace opsweep::ops
