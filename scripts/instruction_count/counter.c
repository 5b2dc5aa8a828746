/* A qemu plugin that prints the number of instructions between each pair of getppid calls.
 * Debian ships no qemu-plugin.h, so the few functions of qemu 7.2 that it needs are declared here. */
#include <stdint.h>
#include <stdio.h>

typedef uint64_t PluginId;
struct Block;

void qemu_plugin_register_vcpu_tb_trans_cb(PluginId id, void (*callback)(PluginId, struct Block*));
void qemu_plugin_register_vcpu_tb_exec_inline(struct Block* block, int operation, void* counter, uint64_t addend);
void qemu_plugin_register_vcpu_syscall_ret_cb(PluginId id, void (*callback)(PluginId, unsigned, int64_t, int64_t));
size_t qemu_plugin_tb_n_insns(const struct Block* block);

enum { ADD = 0, AARCH64_GETPPID = 173 };

const int qemu_plugin_version = 1;
static uint64_t executed;
static int counting;

static void on_block(PluginId id, struct Block* block) {
  (void)id;
  qemu_plugin_register_vcpu_tb_exec_inline(block, ADD, &executed, qemu_plugin_tb_n_insns(block));
}

static void on_system_call(PluginId id, unsigned core, int64_t number, int64_t result) {
  (void)id, (void)core, (void)result;
  if (number != AARCH64_GETPPID) return;
  if (counting) dprintf(1, "%llu", (unsigned long long)executed);
  counting = !counting;
  executed = 0;
}

int qemu_plugin_install(PluginId id, const void* info, int argc, char** argv) {
  (void)info, (void)argc, (void)argv;
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_block);
  qemu_plugin_register_vcpu_syscall_ret_cb(id, on_system_call);
  return 0;
}
