#include "workers/repro.h"

#include <cerrno>

#include "python/user_operator.h"
#include "support/json.h"
#include "support/text.h"

namespace opsweep {
namespace {

class CommandText {
 public:
  void word(std::string_view text) { text_.append(" ").append(shell_word(text)); }

  void flag(std::string_view name, const std::string& value, std::string_view usual = "") {
    if (value == usual) return;
    word(name);
    word(value);
  }

  /// One that starts with a dash would be taken for a flag.
  void last_positionals(const std::vector<std::string>& texts) {
    if (std::ranges::any_of(texts, [](const std::string& text) { return text.starts_with('-'); })) word("--");
    for (const std::string& text : texts) word(text);
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_ = program_word();
};

void add_eval_arguments(const SweepCase& one, const CaseFiles& files, const Settings& settings, CommandText& command) {
  command.word("eval");
  command.word(one.id);
  const std::vector<InputSpec> specs = inputs_of(one.operation);
  for (std::size_t i = 0; i < specs.size(); ++i) command.flag("--input", specs[i].name + "=" + files.inputs[i]);
  command.flag("--output", settings.output_file);
}

void add_backend_flags(const Settings& settings, const Result& result, CommandText& command) {
  command.flag("--backend", result.backend);
  const BackendChoice& backend = settings.backends[settings.index_of(result.backend)];
  command.flag("--plugin", backend.plugin_file, python_peer(backend.name));
  command.flag("--variant", settings.variant == "all" ? result.variant : settings.variant);
  const int threads = result.threads > 0 ? static_cast<int>(result.threads) : settings.backend_options.threads;
  command.flag("--threads", std::to_string(threads), "1");
  if (!result.after.empty() && !settings.timing) command.flag("--jobs", "1");
  command.flag("--cl-source", settings.backend_options.cl_source_dir);
  command.flag("--tuning", settings.backend_options.tuning_file);
  command.flag("--repeat", std::to_string(settings.repeat), "1");
  if (result.status == Status::timeout) command.flag("--timeout", fmt::format("{}", settings.timeout_seconds));
}

std::string repro_command(const SweepCase& one, const Settings& settings, const Result& result) {
  CommandText command;
  const bool from_folder = !settings.vector_folder.empty();
  std::vector<std::string> names = result.after;
  names.push_back(one.name);
  if (settings.backends[0].stored) {
    command.word("check");
    command.word(settings.vector_folder);
    if (settings.skip_missing) command.word("--skip-missing");
  } else {
    if (one.files && !from_folder) {
      add_eval_arguments(one, *one.files, settings, command);
    } else {
      // Benchmarks place their buffers differently, which can matter to a fault.
      command.word(settings.timing ? "bench" : "run");
      for (const std::string& name : names) {
        if (!from_folder) command.word(name);
      }
      command.flag("--vectors", settings.vector_folder);
    }
    add_backend_flags(settings, result, command);
    if (!one.files) command.flag("--seed", std::to_string(settings.seed));
  }
  if (const std::string file = file_of_operator(result.op);
      file != settings.backends[settings.index_of(result.backend)].plugin_file)
    command.flag("--plugin", file);
  command.flag("--tolerance", std::string(name_of(settings.tolerance)), "strict");
  command.flag("--arithmetic", settings.arithmetic_text());
  if (from_folder) command.last_positionals(names);
  return command.text();
}

}  // namespace

std::string program_word() {
  const char* wrapper = std::getenv("OPSWEEP_COMMAND");
  return shell_word(wrapper != nullptr ? wrapper : program_invocation_name);
}

void describe_results(const SweepCase& one, const Settings& settings, std::vector<Result>& results) {
  const std::string params = to_text(params_to_json(one.params));
  for (Result& result : results) {
    result.id = one.name;
    result.op = one.operation.name;
    result.params = params;
    if (result.error) result.bound = kind_of_bound(result.op);
    if (result.status != Status::pass) result.repro = repro_command(one, settings, result);
  }
}

}  // namespace opsweep
