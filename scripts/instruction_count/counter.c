/* A qemu plugin that prints the number of instructions between each pair of getppid calls. If TRACE names a file, it
 * also writes their bytes there, as llvm-mc reads them.
 * Debian ships no qemu-plugin.h, so the few functions of qemu 7.2 that it needs are declared here. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef uint64_t PluginId;
struct Block;
struct Instruction;

void qemu_plugin_register_vcpu_tb_trans_cb(PluginId id, void (*callback)(PluginId, struct Block*));
void qemu_plugin_register_vcpu_tb_exec_inline(struct Block* block, int operation, void* counter, uint64_t addend);
void qemu_plugin_register_vcpu_syscall_ret_cb(PluginId id, void (*callback)(PluginId, unsigned, int64_t, int64_t));
void qemu_plugin_register_vcpu_tb_exec_cb(struct Block* block, void (*callback)(unsigned, void*), int flags,
                                          void* data);
size_t qemu_plugin_tb_n_insns(const struct Block* block);
struct Instruction* qemu_plugin_tb_get_insn(const struct Block* block, size_t index);
const void* qemu_plugin_insn_data(const struct Instruction* instruction);

enum { ADD = 0, AARCH64_GETPPID = 173 };

const int qemu_plugin_version = 1;
static uint64_t executed;
static int counting;
static FILE* trace;

static void on_execution(unsigned core, void* text) {
  (void)core;
  if (counting) fputs(text, trace);
}

/* The text is never freed, since qemu may run the block at any later time. */
static char* text_of(const struct Block* block) {
  char* text = NULL;
  size_t size = 0;
  FILE* stream = open_memstream(&text, &size);
  for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); ++i) {
    const uint8_t* bytes = qemu_plugin_insn_data(qemu_plugin_tb_get_insn(block, i));
    fprintf(stream, "%d %d %d %d\n", bytes[0], bytes[1], bytes[2], bytes[3]);
  }
  fclose(stream);
  return text;
}

static void on_block(PluginId id, struct Block* block) {
  (void)id;
  qemu_plugin_register_vcpu_tb_exec_inline(block, ADD, &executed, qemu_plugin_tb_n_insns(block));
  if (trace) qemu_plugin_register_vcpu_tb_exec_cb(block, on_execution, 0, text_of(block));
}

static void on_system_call(PluginId id, unsigned core, int64_t number, int64_t result) {
  (void)id, (void)core, (void)result;
  if (number != AARCH64_GETPPID) return;
  if (counting) dprintf(1, "%llu", (unsigned long long)executed);
  if (counting && trace) fflush(trace);
  counting = !counting;
  executed = 0;
}

int qemu_plugin_install(PluginId id, const void* info, int argc, char** argv) {
  (void)info, (void)argc, (void)argv;
  const char* path = getenv("TRACE");
  if (path) trace = fopen(path, "w");
  if (path && !trace) return 1;
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_block);
  qemu_plugin_register_vcpu_syscall_ret_cb(id, on_system_call);
  return 0;
}
