// XNNPACK as a plugin.
#include <map>

#include "xnnpack/backend.h"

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

namespace {

/// XNNPACK takes offsets in the codes' own type.
void need_offsets_in_range(const Problem& problem) {
  for (int i = 0; i <= problem.raw.input_count; ++i) {
    const opsweep_tensor& tensor = i < problem.raw.input_count ? *problem.raw.inputs[i] : problem.output;
    const int lowest = tensor.dtype == OPSWEEP_QASYMM8 ? 0 : -128;
    need(tensor.offset >= lowest && tensor.offset <= lowest + 255, "XNNPACK takes no offset outside the codes' range");
  }
}

Runner prepare(const Problem& problem) {
  check(xnn_initialize(nullptr));
  if (problem.op != "reshape") need_offsets_in_range(problem);
  return build(problem);
}

const char* arithmetic(const opsweep_problem* problem, void* /*state*/) {
  const Problem p(*problem);
  if (p.op != "matmul" && p.op != "conv2d") return nullptr;
  if (is_8bit(p.input)) return "rounding=nearest";
  return is_8bit(p.tensor("weights")) ? "operands=int8:row" : nullptr;
}

}  // namespace
}  // namespace opsweep::plugins::xnn

const opsweep_plugin* opsweep_plugin_entry() {
  using namespace opsweep::plugins;
  static opsweep_plugin plugin = make_plugin<xnn::prepare>("xnnpack", "XNNPACK " XNNPACK_VERSION, XNN_EXTRA_BYTES);
  plugin.parameters = xnn::heeded_parameters;
  plugin.arithmetic = xnn::arithmetic;
  return &plugin;
}
