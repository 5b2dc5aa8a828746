#include "xnnpack/2022/operator.h"

#include <array>
#include <map>

namespace opsweep::plugins::xnn {

Runner runner(const Problem& problem, xnn_operator_t created, Setup setup) {
  const std::shared_ptr<xnn_operator> op(created, xnn_delete_operator);
  return [op, setup = std::move(setup), pool = thread_pool(problem.raw.threads),
          bound = std::array<void*, 3>{}](const opsweep_call& call) mutable {
    const std::array buffers{call.inputs[0].data, call.inputs[call.problem->input_count - 1].data, call.output.data};
    if (buffers != bound) check(setup(op.get(), call, pool));
    bound = buffers;
    check(xnn_run_operator(op.get(), pool));
  };
}

Runner build(const Problem& problem) {
  static const std::map<std::string, Runner (*)(const Problem&)> operators{
      {"softmax", softmax}, {"activation", activation}, {"quantize", convert}, {"dequantize", convert},
      {"reshape", reshape}, {"reduce", reduce},         {"binary", binary},    {"pool2d", pool2d},
      {"matmul", matmul},   {"conv2d", conv2d}};
  need(operators.contains(problem.op), "XNNPACK has no such operator");
  return operators.at(problem.op)(problem);
}

const char* heeded_parameters(const char* /*op*/) { return nullptr; }

}  // namespace opsweep::plugins::xnn
