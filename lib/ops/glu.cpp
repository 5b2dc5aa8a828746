#include <opsweep/ops/glu.h>

#include "ops/definition.h"

namespace opsweep::ops {
namespace {

TensorInfo output(const Glu& op, const Inputs& inputs) {
  check_float(inputs[0].dtype, "input");
  check_type(inputs[1].dtype, "gate", {inputs[0].dtype});
  check_shape(inputs[1], "gate", inputs[0].shape);
  required(op.fn, "fn");
  return inputs[0];
}

}  // namespace

Definition glu() {
  return define<Glu>({.summary = "fn(gate) * input, as in SwiGLU and GeGLU",
                      .inputs = {{.name = "input"}, {.name = "gate"}},
                      .output = output});
}

}  // namespace opsweep::ops
