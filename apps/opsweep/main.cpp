#include <opsweep/operation.h>

#include <algorithm>

#include "commands/commands.h"
#include "python/python_file.h"
#include "support/text.h"
#include "workers/first_failure.h"
#include "workers/sweep.h"

namespace opsweep {
namespace {

struct Command {
  std::string_view name;
  std::string_view summary;
  int (*run)(const Invocation&);
};

constexpr std::array all_commands{
    Command{"run", "Judge cases on backends", commands::run},
    Command{"bench", "Judge cases, then time those that passed", commands::bench},
    Command{"list", "List operators, backends or cases", commands::list},
    Command{"eval", "Run one operator on your own .npy tensors", commands::eval},
    Command{"shrink", "Find the smallest case that still fails", commands::shrink},
    Command{"tune", "Search variants and work-group sizes on this device", commands::tune},
    Command{"selftest", "Show that the datasets catch every planted fault", commands::selftest},
    Command{"export", "Write cases and their inputs, to be computed anywhere", commands::export_vectors},
    Command{"import", "Write a vector folder from a model, layer by layer", commands::import_model},
    Command{"check", "Judge the outputs in a vector folder", commands::check},
    Command{"merge", "Join the reports of shards into one", commands::merge},
    Command{"compare", "Tell what changed between two reports", commands::compare},
    Command{"report", "Turn reports into HTML, JUnit, Google Benchmark JSON or Markdown", commands::report},
};

void print_usage(std::FILE* stream) {
  fmt::print(stream, "opsweep tells whether a neural-network kernel is right, and how fast it is.\n\n");
  fmt::print(stream, "Usage: opsweep COMMAND [ARGUMENTS]\n\n");
  for (const Command& command : all_commands) fmt::print(stream, "  {:<10}{}\n", command.name, command.summary);
  fmt::print(stream, "\nEach command has a --help. Try: opsweep run softmax\n");
}

int dispatch(const std::vector<std::string>& words) {
  if (words.empty() || words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
    print_usage(words.empty() ? stderr : stdout);
    return words.empty() ? 2 : 0;
  }
  if (words[0] == "--version") {
    fmt::print("opsweep {}\n", version());
    return 0;
  }
  const std::string name = match_name(words[0], names_of(all_commands), "opsweep", "command");
  const Command& command = *std::ranges::find(all_commands, name, &Command::name);
  load_python_plugins(words);
  return command.run({name, std::string(command.summary), {words.begin() + 1, words.end()}});
}

}  // namespace
}  // namespace opsweep

int main(int argc, char** argv) {
  try {
    const int status = opsweep::dispatch({argv + 1, argv + argc});
    if (std::fflush(stdout) != 0) throw opsweep::UsageError("cannot write to the standard output");
    return status;
  } catch (const opsweep::HelpShown&) {
    return 0;
  } catch (const opsweep::Interrupted&) {
    return 128 + opsweep::interruption();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "opsweep: %s\n", opsweep::printable(error.what()).c_str());
    return 2;
  }
}
