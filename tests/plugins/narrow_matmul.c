/* f32 matmul in several precisions. A variant's name says what it does: "bf16" rounds the factors, "lossy" leaves out
 * the last term, "declared" says what it does, and "fragile" crashes where most weights are 0. */
#include <opsweep/plugin.h>
#include <stdio.h>
#include <stdlib.h>

static int has(const opsweep_problem* problem, const char* word) { return strstr(problem->variant, word) != NULL; }

static float to_bf16(float x) {
  uint32_t bits = 0;
  memcpy(&bits, &x, sizeof bits);
  bits = (bits + 0x7FFFU + (bits >> 16U & 1U)) & 0xFFFF0000U;
  memcpy(&x, &bits, sizeof x);
  return x;
}

/* The fast one is offered, and first, only where the user allows it. */
static const char* variant(const opsweep_problem* problem, int32_t index) {
  static const char* const names[] = {"bf16_if_allowed",     "exact",        "bf16",     "bf16_declared", "bf16_lossy",
                                      "bf16_lossy_declared", "bf16_fragile", "misspelt", "lossy",         NULL};
  return names[index + (strstr(problem->allowed_arithmetic, "operands=bf16") ? 0 : 1)];
}

static const char* arithmetic(const opsweep_problem* problem, void* state) {
  (void)state;
  if (has(problem, "misspelt")) return "operands=bf61";
  return has(problem, "declared") ? "operands=bf16" : NULL;
}

static int32_t prepare(const opsweep_problem* problem, void** state, char* message) {
  (void)state;
  if (strcmp(problem->op, "matmul") == 0 && problem->inputs[0]->dtype == OPSWEEP_F32 && problem->input_count == 2 &&
      problem->inputs[1]->rank == 2 && opsweep_number(problem, "transpose_weights") == 0) {
    return OPSWEEP_OK;
  }
  snprintf(message, OPSWEEP_MESSAGE_SIZE, "only plain f32 matmul");
  return OPSWEEP_UNSUPPORTED;
}

static int32_t run(opsweep_call* call, char* message) {
  (void)message;
  const opsweep_problem* problem = call->problem;
  const int64_t depth = problem->inputs[1]->shape[0];
  const int64_t columns = problem->inputs[1]->shape[1];
  const int64_t terms = depth - has(problem, "lossy");
  const int rounds = has(problem, "bf16");
  const float* x = call->inputs[0].data;
  const float* w = call->inputs[1].data;
  for (int64_t i = 0; i < problem->output->elements; ++i) {
    double sum = 0;
    int64_t zeros = 0;
    for (int64_t k = 0; k < terms; ++k) {
      const float a = x[i / columns * depth + k];
      const float b = w[k * columns + i % columns];
      sum += rounds ? (double)to_bf16(a) * to_bf16(b) : (double)a * b;
      zeros += b == 0;
    }
    if (has(problem, "fragile") && zeros > depth / 2) abort();
    ((float*)call->output.data)[i] = (float)sum;
  }
  return OPSWEEP_OK;
}

const opsweep_plugin* opsweep_plugin_entry(void) {
  static const opsweep_plugin plugin = {.version = OPSWEEP_PLUGIN_VERSION,
                                        .name = "narrow",
                                        .prepare = prepare,
                                        .run = run,
                                        .variant = variant,
                                        .arithmetic = arithmetic};
  return &plugin;
}
