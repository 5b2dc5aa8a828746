#include "commands/commands.h"
#include "python/interpreter.h"

namespace opsweep::commands {

// The libraries that read model files are Python's.
int import_model(const Invocation& invocation) { become_python("importers.command", invocation.arguments); }

}  // namespace opsweep::commands
