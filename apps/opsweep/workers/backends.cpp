#include "workers/backends.h"

#include <filesystem>

#include "python/python_file.h"
#include "report/report_json.h"
#include "support/text.h"
#include "workers/runner_process.h"

namespace opsweep {
namespace {

std::string_view family_of(std::string_view name) { return name.substr(0, name.find(':')); }

/// Only a runner can tell the device: the launcher must not touch CUDA.
BackendInfo probe_python(const BackendChoice& choice, const BackendOptions& options) {
  if (choice.name != family_of(choice.name))
    throw UsageError("{}: a Python kernel names its device itself; leave out the part after the colon", choice.name);
  RunnerProcess runner(choice, options);
  try {
    const Json reply = Json::parse(runner.link().exchange(R"([["open"]])"));
    if (reply.contains("error")) throw UsageError("{}", reply["error"].at(1).get<std::string>());
    const Json& opened = reply.at("answers").at(0);
    return {.name = choice.name,
            .device = opened.at("hardware"),
            .driver = opened.at("driver"),
            .memory = opened.at("memory"),
            .plugin = choice.plugin_file};
  } catch (const RunnerProcess::Ended&) {
    throw UsageError("opening {} crashed: {}", choice.plugin_file, runner.stop());
  }
}

BackendInfo probe(const BackendChoice& choice, const BackendOptions& options) {
  if (is_python_file(choice.plugin_file)) return probe_python(choice, options);
  const std::string what = "opening " + (choice.plugin_file.empty() ? choice.name : choice.plugin_file);
  const Json answer = Json::parse(ask_child(what, [&] {
    const BackendInfo opened = choice.open(options).info();
    return to_text({backend_to_json(opened), opened.memory});
  }));
  BackendInfo info = backend_from_json(answer[0]);
  info.memory = answer[1];
  if (!choice.name.empty()) info.name = choice.name;
  return info;
}

std::vector<std::string> backend_names() {
  const std::string names = ask_child("listing the backends", [] { return join(Backend::names(), "\n"); });
  const std::vector<std::string_view> lines = split(names, "\n");
  return {lines.begin(), lines.end()};
}

std::string name_of_plugin(const std::string& file, const BackendOptions& options) {
  if (!is_python_file(file)) return probe({"", file}, options).name;
  std::string name = std::filesystem::path(file).stem();
  // Commas and colons have a meaning in --backend.
  std::ranges::replace_if(name, [](char letter) { return letter == ',' || letter == ':' || letter == ' '; }, '_');
  return name;
}

std::vector<BackendChoice> name_plugins(const std::vector<std::string>& files, const BackendOptions& options) {
  std::vector<BackendChoice> plugins;
  for (const std::string& file : files) {
    // A file with operators alone is no backend.
    if (is_python_file(file) && PythonFile::at(file).operators().empty()) continue;
    const std::string name = name_of_plugin(file, options);
    const auto same_name = [&](const BackendChoice& other) { return lower_case(other.name) == lower_case(name); };
    const std::array<std::string_view, 5> built_in{"cpu", "neon", "cl", "reference", files_backend};
    if (std::ranges::any_of(plugins, same_name) || std::ranges::find(built_in, lower_case(name)) != built_in.end()) {
      throw UsageError("{}: the backend name \"{}\" is taken; give the plugin another", file, name);
    }
    plugins.push_back({name, std::filesystem::absolute(file).lexically_normal()});
  }
  return plugins;
}

}  // namespace

Backend BackendChoice::open(const BackendOptions& options) const {
  if (is_python_file(plugin_file)) throw UsageError("this command does not take Python kernels");
  if (plugin_file.empty()) return Backend::open(lower_case(name), options);
  return Backend::open_plugin(
      plugin_file, std::string_view(name).substr(std::min(family_of(name).size() + 1, name.size())), options);
}

FoundBackends find_backends(std::vector<std::string> names, const std::vector<std::string>& plugin_files,
                            const BackendOptions& options) {
  const std::vector<BackendChoice> plugins = name_plugins(plugin_files, options);
  if (names.empty()) names = names_of(plugins);
  if (names.empty() && !plugin_files.empty())
    throw UsageError("{} has no kernel: mark one with @opsweep.kernel", plugin_files[0]);
  const bool by_default = names.empty();
  if (by_default) names = {"cpu", "cl"};

  FoundBackends found;
  for (const std::string& name : names) {
    if (std::ranges::find(found.choices, name, &BackendChoice::name) != found.choices.end()) continue;
    BackendChoice choice{name, python_peer(lower_case(name))};
    for (const BackendChoice& plugin : plugins) {
      if (lower_case(plugin.name) == lower_case(family_of(name))) choice.plugin_file = plugin.plugin_file;
    }
    try {
      found.infos.push_back(probe(choice, options));
      found.choices.push_back(choice);
    } catch (const UsageError& error) {
      // A folder of kernels is meant for OpenCL, so with one the device is not optional.
      if (by_default && name == "cl" && options.cl_source_dir.empty()) {
        found.note = fmt::format("cl is left out: {}", error.what());
      } else {
        const bool unknown = std::string_view(error.what()).starts_with("there is no backend");
        if (!unknown) throw;
        std::vector<std::string> known = backend_names();
        std::ranges::copy(python_peer_names(), std::back_inserter(known));
        std::ranges::copy(names_of(plugins), std::back_inserter(known));
        throw UsageError("{}{}", error.what(), suggestion(name, known));
      }
    }
  }
  return found;
}

std::vector<BackendInfo> available_backends(const std::vector<std::string>& plugin_files,
                                            std::vector<std::string>& problems) {
  std::vector<BackendChoice> choices;
  for (const std::string& name : backend_names()) choices.push_back({name});
  for (const BackendChoice& plugin : name_plugins(plugin_files, {})) choices.push_back(plugin);
  std::vector<BackendInfo> infos;
  for (const BackendChoice& choice : choices) {
    try {
      infos.push_back(probe(choice, {}));
    } catch (const UsageError& error) {
      problems.push_back(fmt::format("{}: {}", choice.name, error.what()));
    }
  }
  return infos;
}

}  // namespace opsweep
