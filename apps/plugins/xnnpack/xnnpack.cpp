// XNNPACK's operator API as a plugin.
#include <array>
#include <map>

#include "xnnpack/operator.h"

namespace opsweep::plugins::xnn {

pthreadpool_t thread_pool(int threads) {
  static std::map<int, pthreadpool_t> pools{{1, nullptr}};
  if (!pools.contains(threads)) pools[threads] = pthreadpool_create(static_cast<std::size_t>(threads));
  return pools[threads];
}

void check(xnn_status status) {
  need(status != xnn_status_unsupported_hardware, "XNNPACK has no kernel for it on this processor");
  need(status != xnn_status_unsupported_parameter && status != xnn_status_invalid_parameter,
       "XNNPACK refuses these parameters");
  if (status != xnn_status_success) throw std::runtime_error("XNNPACK failed with status " + std::to_string(status));
}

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

void need_offsets_in_range(const Problem& problem) {
  for (int i = 0; i <= problem.raw.input_count; ++i) {
    const opsweep_tensor& tensor = i < problem.raw.input_count ? *problem.raw.inputs[i] : problem.output;
    const int lowest = tensor.dtype == OPSWEEP_QASYMM8 ? 0 : -128;
    need(tensor.offset >= lowest && tensor.offset <= lowest + 255, "XNNPACK takes no offset outside the codes' range");
  }
}

namespace {

Runner prepare(const Problem& problem) {
  static const std::map<std::string, Runner (*)(const Problem&)> operators{
      {"softmax", softmax}, {"activation", activation}, {"quantize", convert}, {"dequantize", convert},
      {"reshape", reshape}, {"reduce", reduce},         {"binary", binary},    {"pool2d", pool2d},
      {"matmul", matmul},   {"conv2d", conv2d}};
  need(operators.contains(problem.op), "XNNPACK has no such operator");
  check(xnn_initialize(nullptr));
  if (problem.op != "reshape") need_offsets_in_range(problem);
  return operators.at(problem.op)(problem);
}

}  // namespace
}  // namespace opsweep::plugins::xnn

const opsweep_plugin* opsweep_plugin_entry() {
  using namespace opsweep::plugins;
  static const opsweep_plugin plugin = make_plugin<xnn::prepare>("xnnpack", "XNNPACK 2022-02", XNN_EXTRA_BYTES);
  return &plugin;
}
