/* The C interface through which opsweep judges and times kernels that are not its own.
 * A plugin is a shared library that defines opsweep_plugin_entry. It need not link to opsweep.
 *
 * Later versions only add fields at the ends of these structs, and keep loading older plugins. */
#ifndef OPSWEEP_PLUGIN_H
#define OPSWEEP_PLUGIN_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming,readability-implicit-bool-conversion): this is C */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define OPSWEEP_PLUGIN_VERSION 2
#define OPSWEEP_MESSAGE_SIZE 512

/* What prepare and run return. */
enum { OPSWEEP_OK = 0, OPSWEEP_UNSUPPORTED = 1, OPSWEEP_FAILED = 2 };

/* Where a plugin takes its tensors. */
enum { OPSWEEP_MEMORY_HOST = 0, OPSWEEP_MEMORY_OPENCL = 1 };

enum {
  OPSWEEP_F32 = 0,
  OPSWEEP_F16 = 1,
  OPSWEEP_S32 = 2,
  OPSWEEP_QASYMM8 = 3,
  OPSWEEP_QASYMM8_SIGNED = 4,
  OPSWEEP_QASYMM16 = 5,
  OPSWEEP_QSYMM16 = 6,
  /* Since version 2. A shape counts elements, also where they lie in blocks. */
  OPSWEEP_BF16 = 7,
  OPSWEEP_F8_E4M3 = 8,
  OPSWEEP_F8_E5M2 = 9,
  OPSWEEP_Q8_0 = 10,
  OPSWEEP_Q4_0 = 11,
  OPSWEEP_Q5_0 = 12,
  OPSWEEP_MXFP4 = 13,
  OPSWEEP_Q4_K = 14,
  OPSWEEP_Q5_K = 15,
  OPSWEEP_Q6_K = 16,
  OPSWEEP_UINT4 = 17
};

/* Dense and row-major, unless the plugin takes strides.
 * real = (code - offset) * scale; other types have scale 1 and offset 0. */
typedef struct opsweep_tensor {
  const char* name;
  int32_t dtype;
  int32_t rank;
  const int64_t* shape;
  int64_t elements;
  float scale;
  int32_t offset;
  const void* constant; /* Host data of weights and the like, valid during prepare; else null. */
  /* Since version 2. */
  const int64_t* strides; /* For each dimension, the elements from one index to the next. */
} opsweep_tensor;

typedef struct opsweep_param {
  const char* name;
  const char* text;      /* As in a case id: "relu", "true", "7:7". */
  const double* numbers; /* A boolean is 0 or 1; a quantization is scale, offset; a choice has none. */
  int32_t count;
} opsweep_param;

/* A valid case, with every default filled in. It stays valid until release. */
typedef struct opsweep_problem {
  const char* op;
  const opsweep_param* const* params;
  int32_t param_count;
  const opsweep_tensor* const* inputs;
  int32_t input_count;
  const opsweep_tensor* output;
  const char* variant; /* One of the plugin's own, or "default" if it lists none. */
  int32_t threads;
  void* cl_context; /* cl_context, cl_device_id and cl_command_queue; null for host memory. */
  void* cl_device;
  void* cl_queue;
  /* Since version 2. */
  const char* allowed_arithmetic; /* What the caller allows, such as "operands=tf32", or "default". */
} opsweep_problem;

/* Host memory: data points at the first element, and offset is 0.
 * OpenCL: data is a cl_mem, and the first element is offset bytes into it. */
typedef struct opsweep_buffer {
  void* data;
  size_t offset;
} opsweep_buffer;

typedef struct opsweep_call {
  const opsweep_problem* problem;
  void* state; /* What prepare left. */
  const opsweep_buffer* inputs;
  opsweep_buffer output; /* The same memory as the first input, if the parameter in_place is true. */
  /* OpenCL: cl_event slots for the first and the last command queued; one command needs only the first.
   * opsweep times from start to end, and releases them. Without them it times between markers. */
  void* first_event;
  void* last_event;
} opsweep_call;

/* message has OPSWEEP_MESSAGE_SIZE bytes, for the reason behind any answer but OPSWEEP_OK. */
typedef struct opsweep_plugin {
  int32_t version;         /* OPSWEEP_PLUGIN_VERSION */
  const char* name;        /* The backend's name: letters, digits, '_', '-' and '.'. */
  const char* description; /* The library and its version, for reports. May be null. */
  int32_t memory;
  size_t alignment; /* Bytes, a power of two up to 4096; 0 if the element's own is enough. */
  size_t padding;   /* Bytes past the end of an input that the kernels may read. */

  /* Untimed. Sets up one case, or answers that it cannot. */
  int32_t (*prepare)(const opsweep_problem* problem, void** state, char* message);
  /* Timed, and called many times with different buffers. */
  int32_t (*run)(opsweep_call* call, char* message);
  /* May be null. Called once after each prepare that answered OPSWEEP_OK. */
  void (*release)(void* state);
  /* May be null. The name of the index-th kernel variant for this problem, best first; null after the last. */
  const char* (*variant)(const opsweep_problem* problem, int32_t index);

  /* Since version 2. */
  /* May be null. Called once after each prepare that answered OPSWEEP_OK. The arithmetic that this case is computed
   * in, as --arithmetic takes it, such as "operands=int8:32"; null for the default. The text is copied at once. */
  const char* (*arithmetic)(const opsweep_problem* problem, void* state);
  /* The names of the parameters that the plugin heeds for this operator, with commas between them, such as
   * "axis,epsilon". It is then offered the operator in every type and with every choice, and with weights that are not
   * constant, but never with another parameter away from its default.
   * If this member or its answer is null, the plugin is offered only the cases that release 1 had. */
  const char* (*parameters)(const char* op);
  int32_t takes_strides; /* Unless it is 0, the plugin is offered tensors that are not dense. */
} opsweep_plugin;

__attribute__((visibility("default"))) const opsweep_plugin* opsweep_plugin_entry(void);

/* Null if the parameter does not apply to this case. */
static inline const opsweep_param* opsweep_find_param(const opsweep_problem* problem, const char* name) {
  for (int32_t i = 0; i < problem->param_count; ++i) {
    if (strcmp(problem->params[i]->name, name) == 0) return problem->params[i];
  }
  return NULL;
}

/* The first number of a parameter, or 0 if it has none. */
static inline double opsweep_number(const opsweep_problem* problem, const char* name) {
  const opsweep_param* param = opsweep_find_param(problem, name);
  return param && param->count > 0 ? param->numbers[0] : 0;
}

/* The text of a parameter, or "" if it does not apply. */
static inline const char* opsweep_text(const opsweep_problem* problem, const char* name) {
  const opsweep_param* param = opsweep_find_param(problem, name);
  return param ? param->text : "";
}

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming,readability-implicit-bool-conversion) */

#endif
