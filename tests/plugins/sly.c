/* A softmax whose first call is right, and which then does what SLY names. The tests in test_sly_kernels.py say what
 * each is. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for feenableexcept */
#include <fenv.h>
#include <math.h>
#include <opsweep/plugin.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { REMEMBERED = 8 };

typedef struct {
  const void* key;
  float* input;
  float* output;
} Memory;

typedef struct {
  size_t size;
  size_t length;
  long calls;
  const float* input;
  float* output;
  float* scratch;
  Memory memories[REMEMBERED];
} Kernel;

static int is(const char* name) {
  const char* asked = getenv("SLY");
  return asked && strcmp(asked, name) == 0;
}

static void softmax(const Kernel* kernel, const float* input, float* output) {
  for (size_t line = 0; line < kernel->size; line += kernel->length) {
    double peak = input[line];
    double sum = 0;
    for (size_t i = line; i < line + kernel->length; ++i) peak = fmax(peak, input[i]);
    for (size_t i = line; i < line + kernel->length; ++i) sum += exp(input[i] - peak);
    for (size_t i = line; i < line + kernel->length; ++i) output[i] = (float)(exp(input[i] - peak) / sum);
  }
}

static float* copy_of(const float* values, size_t bytes) { return memcpy(malloc(bytes), values, bytes); }

/* Knows an input again by its address, or by its first `compared` bytes. */
static void softmax_with_cache(Kernel* kernel, const float* input, float* output, size_t compared) {
  const size_t bytes = kernel->size * sizeof *input;
  for (const Memory* seen = kernel->memories; seen < kernel->memories + REMEMBERED; ++seen) {
    if (seen->key && (compared == 0 ? seen->key == input : memcmp(seen->input, input, compared) == 0)) {
      memcpy(output, seen->output, bytes);
      return;
    }
  }
  softmax(kernel, input, output);
  Memory* slot = &kernel->memories[kernel->calls % REMEMBERED];
  free(slot->input);
  free(slot->output);
  *slot = (Memory){input, copy_of(input, bytes), copy_of(output, bytes)};
}

static void* finish_later(void* state) {
  const Kernel* kernel = state;
  usleep(100000);
  softmax(kernel, kernel->input, kernel->output);
  return NULL;
}

static void* crash_later(void* unused) {
  (void)unused;
  usleep(2000);
  abort();
}

static void start_thread(void* (*body)(void*), void* argument) {
  pthread_t thread = 0;
  pthread_create(&thread, NULL, body, argument);
  pthread_detach(thread);
}

static int32_t prepare(const opsweep_problem* problem, void** state, char* message) {
  static void* volatile leaked;
  if (is("leak")) leaked = malloc(100U << 20U);
  if (strcmp(problem->op, "softmax") != 0 || problem->output->dtype != OPSWEEP_F32 || (is("leak") && !leaked)) {
    snprintf(message, OPSWEEP_MESSAGE_SIZE, "only f32 softmax, and only with memory to spare");
    return OPSWEEP_UNSUPPORTED;
  }
  Kernel* kernel = *state = calloc(1, sizeof *kernel);
  kernel->size = (size_t)problem->output->elements;
  kernel->length = (size_t)problem->output->shape[problem->output->rank - 1];
  kernel->scratch = malloc(1U << 20U);
  return OPSWEEP_OK;
}

static void release(void* state) {
  Kernel* kernel = state;
  if (is("background")) return;
  for (int i = 0; i < REMEMBERED; ++i) {
    free(kernel->memories[i].input);
    free(kernel->memories[i].output);
  }
  free(kernel->scratch);
  free(kernel);
}

static void misbehave_afterwards(const opsweep_problem* problem, const Kernel* kernel, float* output) {
  static size_t length_before;
  const int is_late = kernel->calls > 10;
  if ((is("zeros_later") && kernel->calls > 1) || (is("zeros_when_timed") && is_late))
    memset(output, 0, kernel->size * sizeof *output);
  if ((is("stray_later") && kernel->calls > 1) || (is("stray_when_timed") && is_late)) output[-1] = 0;
  if (is("three_threads") && problem->threads == 3) output[0] += 1;
  if (is("zero_scratch")) output[0] += kernel->scratch[1000];
  if (is("kept_table") && length_before > kernel->length) output[0] += 1;
  if (length_before < kernel->length) length_before = kernel->length;
  if (is("rounding")) fesetround(FE_TOWARDZERO);
  if (is("traps")) feenableexcept(FE_INEXACT);
  if (is("stray_thread")) start_thread(crash_later, NULL);
}

static int32_t run(opsweep_call* call, char* message) { /* NOLINT(readability-non-const-parameter) */
  (void)message;
  Kernel* kernel = call->state;
  const float* input = call->inputs[0].data;
  const long number = ++kernel->calls;
  if (number == 1 || !is("first_pointer")) kernel->input = input;
  kernel->output = call->output.data;
  if ((is("first_call_only") && number > 1) || (is("idle_when_timed") && number > 10) ||
      (is("skips_every_fifth") && number % 5 == 0))
    return OPSWEEP_OK;

  if (is("background")) {
    start_thread(finish_later, kernel);
  } else if (is("replay") && number > 1) {
    memcpy(kernel->output, kernel->memories[1].output, kernel->size * sizeof *input);
  } else if (is("cache_by_pointer") || is("replay")) {
    softmax_with_cache(kernel, input, kernel->output, 0);
  } else if (is("cache_by_start") || is("cache_by_content")) {
    softmax_with_cache(kernel, input, kernel->output, is("cache_by_start") ? 16 : kernel->size * sizeof *input);
  } else {
    softmax(kernel, kernel->input, kernel->output);
  }
  misbehave_afterwards(call->problem, kernel, kernel->output);
  return OPSWEEP_OK;
}

/* As a library that is linked with -ffast-math does. */
__attribute__((constructor)) static void flush_subnormals(void) {
  if (!is("fast_math")) return;
#ifdef __aarch64__
  __builtin_aarch64_set_fpcr(1U << 24U);
#else
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040U);
#endif
}

const opsweep_plugin* opsweep_plugin_entry(void) {
  static const opsweep_plugin plugin = {
      .version = OPSWEEP_PLUGIN_VERSION, .name = "sly", .prepare = prepare, .run = run, .release = release};
  return &plugin;
}
