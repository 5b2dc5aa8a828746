#include <opsweep/ops/reshape.h>

#include "ops/definition.h"

namespace opsweep::ops {
namespace {

void fill_defaults(Reshape& op, const Inputs& inputs) {
  default_if(true, op.out_shape, Shape{static_cast<std::int64_t>(inputs[0].elements())});
}

TensorInfo output(const Reshape& op, const Inputs& inputs) {
  const TensorInfo& input = inputs[0];
  check_no_blocks(input.dtype, "input");
  TensorInfo result{required(op.out_shape, "out_shape"), input.dtype, input.qinfo};
  check_tensor(result, "output");
  require(result.elements() == input.elements(), "out_shape {} has {} elements, but the input has {}",
          to_string(result.shape), result.elements(), input.elements());
  return result;
}

}  // namespace

Definition reshape() {
  return define<Reshape>({.summary = "The same elements, bit for bit, in another shape",
                          .fill_defaults = fill_defaults,
                          .output = output});
}

}  // namespace opsweep::ops
