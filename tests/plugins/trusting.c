/* A reshape that accepts whatever it is offered, as a plugin written for release 1 may. Macros add what it knows. */
#include <opsweep/plugin.h>

#ifndef VERSION
#define VERSION OPSWEEP_PLUGIN_VERSION
#endif

/* 0 for a type that it does not know. */
static size_t element_bytes(int32_t dtype) {
  static const size_t of_release_1[] = {4, 2, 4, 1, 1, 2, 2};
#ifdef PARAMETERS
  if (dtype == OPSWEEP_BF16) return 2;
#endif
  return dtype <= OPSWEEP_QSYMM16 ? of_release_1[dtype] : 0;
}

static size_t place_of(const opsweep_tensor* tensor, int64_t index) {
#ifdef STRIDES
  int64_t place = 0;
  for (int32_t d = tensor->rank - 1; d >= 0; index /= tensor->shape[d--])
    place += index % tensor->shape[d] * tensor->strides[d];
  index = place;
#endif
  return (size_t)index * element_bytes(tensor->dtype);
}

static int32_t prepare(const opsweep_problem* problem, void** state, char* message) {
  (void)problem;
  (void)state;
  (void)message;
  return OPSWEEP_OK;
}

static int32_t run(opsweep_call* call, char* message) {
  (void)message;
  const opsweep_tensor* output = call->problem->output;
  for (int64_t i = 0; i < output->elements; ++i) {
    memcpy((char*)call->output.data + place_of(output, i),
           (const char*)call->inputs[0].data + place_of(call->problem->inputs[0], i), element_bytes(output->dtype));
  }
  return OPSWEEP_OK;
}

#ifdef PARAMETERS
static const char* parameters(const char* op) { return strcmp(op, "reshape") == 0 ? PARAMETERS : NULL; }
#endif

const opsweep_plugin* opsweep_plugin_entry(void) {
  static opsweep_plugin plugin = {.version = VERSION, .name = "trusting", .prepare = prepare, .run = run};
#ifdef PARAMETERS
  plugin.parameters = parameters;
#endif
#ifdef CLAIMS_STRIDES
  plugin.takes_strides = 1;
#endif
  return &plugin;
}
