/* A whole plugin: f32 softmax along the last axis.
 *   cc -O2 -shared -fPIC -I lib/include apps/plugins/example/example.c -lm -o example.so
 *   opsweep run softmax --plugin example.so */
#include <math.h>
#include <opsweep/plugin.h>
#include <stdio.h>

static void softmax(const float* x, float* y, int64_t length, float beta) {
  float peak = -INFINITY;
  for (int64_t i = 0; i < length; ++i) peak = fmaxf(peak, x[i]);
  double total = 0; /* A running float sum would miss the bound on long lines. */
  for (int64_t i = 0; i < length; ++i) total += y[i] = expf(beta * (x[i] - peak));
  for (int64_t i = 0; i < length; ++i) y[i] = (float)(y[i] / total);
}

static int32_t prepare(const opsweep_problem* problem, void** state, char* message) {
  (void)state;
  const opsweep_tensor* input = problem->inputs[0];
  const double axis = opsweep_number(problem, "axis");
  if (strcmp(problem->op, "softmax") == 0 && input->dtype == OPSWEEP_F32 && (axis == -1 || axis == input->rank - 1)) {
    return OPSWEEP_OK;
  }
  snprintf(message, OPSWEEP_MESSAGE_SIZE, "only f32 softmax along the last axis");
  return OPSWEEP_UNSUPPORTED;
}

static int32_t run(opsweep_call* call, char* message) {
  (void)message;
  const opsweep_tensor* input = call->problem->inputs[0];
  const int64_t length = input->shape[input->rank - 1];
  const float beta = (float)opsweep_number(call->problem, "beta");
  for (int64_t start = 0; start < input->elements; start += length) {
    softmax((const float*)call->inputs[0].data + start, (float*)call->output.data + start, length, beta);
  }
  return OPSWEEP_OK;
}

const opsweep_plugin* opsweep_plugin_entry(void) {
  static const opsweep_plugin plugin = {
      .version = OPSWEEP_PLUGIN_VERSION, .name = "example", .prepare = prepare, .run = run};
  return &plugin;
}
