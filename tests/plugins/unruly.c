/* A reshape that misbehaves on request. UNRULY holds words such as "segv:7 hang:9": what to do, and in the case of how
 * many elements (0 for all). UNRULY_TEXT is its description and its messages. UNRULY_LOG gets a line for each case
 * that is prepared: the elements and the process. */
#include <opsweep/plugin.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int asked(const char* what, const opsweep_problem* problem) {
  const char* words = getenv("UNRULY");
  char name[32];
  long long elements = 0;
  for (int used = 0; words && sscanf(words, " %31[a-z]:%lld%n", name, &elements, &used) == 2; words += used) {
    if (strcmp(name, what) == 0 && (elements == 0 || elements == problem->output->elements)) return 1;
  }
  return 0;
}

static const char* text(void) {
  const char* given = getenv("UNRULY_TEXT");
  return given ? given : "unruly";
}

static int32_t answer(int32_t status, char* message) {
  snprintf(message, OPSWEEP_MESSAGE_SIZE, "%s", text());
  return status;
}

static void hang(void) {
  for (;;) pause();
}

static int32_t prepare(const opsweep_problem* problem, void** state, char* message) {
  (void)state;
  if (strcmp(problem->op, "reshape") != 0 || problem->output->dtype != OPSWEEP_F32 || asked("refuse", problem))
    return answer(OPSWEEP_UNSUPPORTED, message);
  const char* path = getenv("UNRULY_LOG");
  FILE* log = path ? fopen(path, "a") : NULL;
  if (log) {
    fprintf(log, "%lld %d\n", (long long)problem->output->elements, (int)getpid());
    fclose(log);
  }
  if (asked("stall", problem)) hang();
  if (asked("compile", problem)) sleep(2);
  return OPSWEEP_OK;
}

static int32_t run(opsweep_call* call, char* message) {
  const opsweep_problem* problem = call->problem;
  if (asked("segv", problem)) raise(SIGSEGV);
  if (asked("abort", problem)) abort();
  if (asked("exit", problem)) exit(0);
  if (asked("print", problem)) puts(text());
  if (asked("error", problem)) return answer(OPSWEEP_FAILED, message);
  /* As near as a test gets to taking the machine down. */
  if (asked("kill", problem)) kill(getppid(), SIGKILL);
  if (asked("kill", problem) || asked("hang", problem)) hang();

  float* output = call->output.data;
  memmove(output, call->inputs[0].data, (size_t)problem->output->elements * sizeof *output);
  if (asked("wrong", problem)) output[0] += 1;
  return OPSWEEP_OK;
}

const opsweep_plugin* opsweep_plugin_entry(void) {
  static opsweep_plugin plugin = {.version = OPSWEEP_PLUGIN_VERSION, .name = "unruly", .prepare = prepare, .run = run};
  plugin.description = text();
  return &plugin;
}
