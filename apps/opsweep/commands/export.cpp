#include "commands/commands.h"
#include "commands/selection_flags.h"
#include "io/files.h"
#include "io/vector_folder.h"

namespace opsweep::commands {

int export_vectors(const Invocation& invocation) {
  CommandLine line(invocation);
  SelectionOptions options{.skip_rejected = true};
  std::string folder;
  bool inputs_only = false;
  line.text("--dir DIR", "The vector folder to write; it must be new or empty", folder);
  add_operator_file_flag(line);
  add_seed_flag(line, options);
  line.flag("--inputs-only", "Leave out expected.npy, which takes most of the time", inputs_only);
  add_selection_flags(line, options);
  line.parse();
  if (folder.empty()) throw UsageError("export needs --dir DIR");

  Selection selection(options);
  make_empty_folder(folder);
  VectorIndex index;
  while (const std::optional<SweepCase> one = selection.next()) {
    const std::string subfolder = fmt::format("{:04}", index.size() + 1);
    try {
      const std::vector<HostTensor> inputs = load_inputs(*one, options.seed, 1);
      if (inputs_only) {
        write_case_inputs(folder, subfolder, *one, inputs);
      } else {
        write_case_tensors(folder, subfolder, *one, inputs, nullptr);
      }
    } catch (const std::bad_alloc&) {
      throw UsageError("{} takes {} bytes, more than the host can give", one->name, one->bytes());
    }
    index.add(*one, one->name, subfolder, !inputs_only);
  }
  index.write(folder);
  fmt::print("wrote {} cases to {}\n", index.size(), folder);
  return 0;
}

}  // namespace opsweep::commands
