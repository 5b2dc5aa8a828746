#include "commands/backend_flags.h"

#include <sched.h>

#include <algorithm>

#include "io/vector_folder.h"
#include "python/python_file.h"
#include "report/host_info.h"
#include "support/text.h"

namespace opsweep {
namespace {

/// Workers inherit it.
void pin_to(const std::string& cpus) {
  cpu_set_t wanted{};
  for (const std::string_view range : split(cpus, ",")) {
    const std::vector<std::string_view> ends = split(range, range.find("..") == std::string_view::npos ? "-" : "..");
    if (ends.size() > 2) throw UsageError("{} is not a list of cores, such as 0,4-7", in_quotes(cpus));
    const std::int64_t first = CommandLine::integer_in(ends.front(), 0, CPU_SETSIZE - 1);
    const std::int64_t last = CommandLine::integer_in(ends.back(), first, CPU_SETSIZE - 1);
    for (std::int64_t core = first; core <= last; ++core) CPU_SET(core, &wanted);
  }
  if (sched_setaffinity(0, sizeof wanted, &wanted) != 0 || usable_cores() != CPU_COUNT(&wanted)) {
    throw UsageError("this process cannot run on all of the cores {}", cpus);
  }
}

}  // namespace

Arithmetic typed_arithmetic(const std::string& text) {
  if (trim(text).empty()) throw UsageError("it is empty (use default, or keys such as operands=tf32)");
  try {
    return parse_arithmetic(text);
  } catch (const InvalidArgument& error) {
    throw UsageError("{}", error.what());
  }
}

void BackendFlags::set_arithmetic(const std::string& text) {
  settings.arithmetic_of_folder = normal_name(text) == "folder";
  settings.arithmetic = settings.arithmetic_of_folder ? std::nullopt : std::optional(typed_arithmetic(text));
}

void BackendFlags::add_tolerance(CommandLine& line) {
  line.choice<Tolerance>("--tolerance NAME", "strict (default), relaxed or half", settings.tolerance);
  line.value("--arithmetic KEY=VALUE,...",
             "What kernels are allowed, such as operands=tf32; it overrules what they declare. Keys: operands, sums, "
             "steps, functions, rounding, ties, special. `folder` is what each case of a vector folder has",
             [this](const std::string& text) { set_arithmetic(text); });
}

void BackendFlags::add_to(CommandLine& line) {
  line.section("Backends");
  line.list("--backend NAME,...", "cpu, cpu:avx2, neon, cl, cl:gpu, cl:0, cl:TEXT, reference, or a plugin's name",
            names);
  line.values("--plugin FILE", "Load a shared library or a .py file; without --backend, only plugins run",
              [this](const std::string& file) { plugin_files_.push_back(file); });
  line.text("--variant NAME|all", "Force kernel variants in place of the backend's choice", settings.variant);
  settings.sweep_threads = true;
  line.value("--threads N", "Threads for CPU kernels (default 1; unless it times, a sweep also tries 2, 3, 4 and 8)",
             [this](const std::string& text) {
               settings.backend_options.threads = static_cast<int>(CommandLine::integer_in(text, 1, 1024));
               settings.sweep_threads = false;
             });
  line.text("--cpus LIST", "Pin the workers to cores, such as 4-7", cpus_);
  line.text("--cl-source DIR", "Its files replace the embedded OpenCL files", settings.backend_options.cl_source_dir);
  line.text("--tuning FILE", "Use the choices that `tune` saved", settings.backend_options.tuning_file);
  line.section("Verdicts");
  line.integer("--seed N", "Inputs depend on it and on the case (default 0)", settings.seed, 0, INT64_MAX);
  add_tolerance(line);
  line.integer("--repeat N", "Run each case N times, and demand the same bits", settings.repeat, 1, 1'000'000);
  line.positive_number("--timeout SECONDS", "For one case on one backend, without preparing it (default 120)",
                       settings.timeout_seconds);
  line.positive_number("--prepare-timeout SECONDS", "For preparing it, compilation included (default 600)",
                       settings.prepare_timeout_seconds);
}

void BackendFlags::add_jobs(CommandLine& line) {
  settings.jobs = 0;
  line.integer("--jobs N", "Worker processes (default: the cores over --threads, at most 8)", settings.jobs, 1, 512);
}

void BackendFlags::add_timing(CommandLine& line, double default_seconds) {
  TimingOptions& timing = settings.timing.emplace(TimingOptions{.max_seconds = default_seconds});
  line.section("Timing");
  line.choice<Cache>("--cache cold|warm", "Whether the tensors are evicted before each sample (default cold)",
                     timing.cache);
  line.positive_number(
      "--max-time SECONDS",
      fmt::format("Wall time for the samples of one case on one backend (default {})", default_seconds),
      timing.max_seconds);
  line.integer("--samples N", fmt::format("The most samples of one case on one backend (default {})", max_samples),
               timing.most_samples, 1, 1'000'000);
}

std::vector<std::string> BackendFlags::operators_of_plugins() const {
  std::vector<std::string> all;
  for (const std::string& file : plugin_files_) {
    if (!is_python_file(file)) return {};
    for (const std::string& op : PythonFile::at(file).operators()) {
      if (std::ranges::count(all, op) == 0) all.push_back(op);
    }
  }
  return all;
}

FoundBackends BackendFlags::resolve() {
  if (!cpus_.empty()) at_place("--cpus", [&] { pin_to(cpus_); });
  if (settings.jobs == 0) settings.jobs = std::clamp(usable_cores() / settings.backend_options.threads, 1, 8);
  if (settings.timing || settings.backend_options.threads > 1) settings.sweep_threads = false;
  if (settings.timing) settings.timing->threads = settings.backend_options.threads;
  if (lower_case(settings.variant) == "all") settings.variant = "all";
  if (names.empty() && plugin_files_.empty()) names = default_names;
  FoundBackends found;
  if (names == std::vector{std::string(files_backend)} && !settings.vector_folder.empty()) {
    const BackendInfo info = read_folder_backend(settings.vector_folder);
    found = {{{.name = info.name, .stored = true}}, {info}, ""};
  } else {
    found = find_backends(names, plugin_files_, settings.backend_options);
  }
  settings.backends = found.choices;
  if (settings.timing && settings.jobs > 1) {
    if (const auto host = std::ranges::find(found.infos, Memory::host, &BackendInfo::memory); host != found.infos.end())
      throw UsageError("--jobs: {} runs on the cores that other workers would use, so time it with one", host->name);
    settings.turns = std::make_shared<Turns>();
  }
  return found;
}

}  // namespace opsweep
