// Each command gives the exit code, or throws UsageError.
#pragma once

#include "commands/command_line.h"

namespace opsweep::commands {

int selftest(const Invocation& invocation);
int shrink(const Invocation& invocation);
int tune(const Invocation& invocation);
int run(const Invocation& invocation);
int bench(const Invocation& invocation);
int list(const Invocation& invocation);
int eval(const Invocation& invocation);
int export_vectors(const Invocation& invocation);
int import_model(const Invocation& invocation);
int check(const Invocation& invocation);
int merge(const Invocation& invocation);
int compare(const Invocation& invocation);
int report(const Invocation& invocation);

}  // namespace opsweep::commands
