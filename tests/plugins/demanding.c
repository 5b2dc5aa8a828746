/* A reshape that needs 64-byte alignment and reads whole 64-byte blocks. Macros spoil its description. */
#include <opsweep/plugin.h>
#include <stdio.h>

#ifndef VERSION
#define VERSION OPSWEEP_PLUGIN_VERSION
#endif
#ifndef NEEDS
#define NEEDS 64
#endif

static int32_t prepare(const opsweep_problem* problem, void** state, char* message) {
  (void)state;
  snprintf(message, OPSWEEP_MESSAGE_SIZE, "only f32");
  return problem->output->dtype == OPSWEEP_F32 ? OPSWEEP_OK : OPSWEEP_UNSUPPORTED;
}

static int32_t run(opsweep_call* call, char* message) {
  const size_t bytes = 4 * (size_t)call->problem->output->elements;
  const volatile char* input = call->inputs[0].data;
  (void)input[(bytes + 63) / 64 * 64 - 1];
  memcpy(call->output.data, call->inputs[0].data, bytes);
#ifdef SCRIBBLE
  ((char*)call->inputs[0].data)[bytes - 1] ^= 1;
#endif
  snprintf(message, OPSWEEP_MESSAGE_SIZE, "misaligned");
  return ((uintptr_t)input | (uintptr_t)call->output.data) % 64 == 0 ? OPSWEEP_OK : OPSWEEP_FAILED;
}

const opsweep_plugin* opsweep_plugin_entry(void) {
  static const opsweep_plugin plugin = {
      .version = VERSION, .name = "demanding", .alignment = NEEDS, .padding = NEEDS, .prepare = prepare, .run = run};
  return &plugin;
}
