#pragma once

#include "commands/command_line.h"
#include "select/selection.h"

namespace opsweep {

/// The positional operators and ids, the flags that pick cases, and the parameter flags.
void add_selection_flags(CommandLine& line, SelectionOptions& options);

/// --where, --filter and --shard alone.
void add_filter_flags(CommandLine& line, SelectionOptions& options);

/// --plugin, for a command that runs no backend but may meet a user's operator.
void add_operator_file_flag(CommandLine& line);

/// For a command that has no --seed among its backend flags.
void add_seed_flag(CommandLine& line, SelectionOptions& options);

/// A flag for each key of every operator. The help shows those of the operators on the command line.
void add_parameter_flags(CommandLine& line, std::vector<std::pair<std::string, std::string>>& parameters);

}  // namespace opsweep
