/* A reshape of f32 on opsweep's own OpenCL queue. It copies EXTRA bytes more than it should. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <opsweep/plugin.h>
#include <stdio.h>

#ifndef EXTRA
#define EXTRA 0
#endif

static int32_t prepare(const opsweep_problem* problem, void** state, char* message) {
  (void)state;
  snprintf(message, OPSWEEP_MESSAGE_SIZE, "only f32");
  return problem->output->dtype == OPSWEEP_F32 ? OPSWEEP_OK : OPSWEEP_UNSUPPORTED;
}

static int32_t run(opsweep_call* call, char* message) {
  const cl_int status = clEnqueueCopyBuffer(
      call->problem->cl_queue, call->inputs[0].data, call->output.data, call->inputs[0].offset, call->output.offset,
      4 * call->problem->output->elements + (EXTRA), 0, NULL, (cl_event*)&call->first_event);
  snprintf(message, OPSWEEP_MESSAGE_SIZE, "OpenCL error %d", status);
  return status == CL_SUCCESS ? OPSWEEP_OK : OPSWEEP_FAILED;
}

const opsweep_plugin* opsweep_plugin_entry(void) {
  static const opsweep_plugin plugin = {.version = OPSWEEP_PLUGIN_VERSION,
                                        .name = "copy",
                                        .memory = OPSWEEP_MEMORY_OPENCL,
                                        .prepare = prepare,
                                        .run = run};
  return &plugin;
}
