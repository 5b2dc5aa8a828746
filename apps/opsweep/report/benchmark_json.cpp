#include "report/benchmark_json.h"

#include "io/files.h"
#include "report/arithmetic_notes.h"
#include "report/report_json.h"

namespace opsweep {
namespace {

Json context_of(const Context& context) {
  Json json = {{"date", context.date},
               {"host_name", context.host.name},
               {"executable", "opsweep"},
               {"num_cpus", context.host.cores},
               {"mhz_per_cpu", 0},
               {"cpu_scaling_enabled", !context.host.governor.empty() && context.host.governor != "performance"},
               {"caches", Json::array()},
               {"library_build_type", "release"},
               {"opsweep_version", context.version}};
  for (const BackendInfo& backend : context.backends) json["device." + backend.name] = backend.device;
  for (const auto& [key, value] : context.labels) json["label." + key] = value;
  return json;
}

Json row_of(const Result& result, const Timing& timing, const Context& context, std::size_t index) {
  const std::string name = series_name(result, context);
  return {{"name", name},
          {"family_index", index},
          {"per_family_instance_index", 0},
          {"run_name", name},
          {"run_type", "iteration"},
          {"repetitions", 1},
          {"repetition_index", 0},
          {"threads", context.threads},
          {"iterations", timing.samples},
          {"real_time", timing.median_ns},
          {"cpu_time", timing.median_ns},
          {"time_unit", "ns"},
          {"bytes_per_second", timing.gb_per_s * 1e9},
          {"label", result.variant + allowance_mark(result)}};
}

}  // namespace

std::string series_name(const Result& result, const Context& context) {
  return result.id + "@" + result.backend + (context.variant == "all" ? "/" + result.variant : "");
}

void write_benchmark_json(const std::string& path, const Report& report) {
  OutputFile file(path);
  file.write(fmt::format("{{\n\"context\": {},\n\"benchmarks\": [", to_text(context_of(report.context), 2)));
  std::size_t rows = 0;
  for (const Result& result : report.results) {
    const BackendInfo* backend = report.context.backend(result.backend);
    if (!result.timing || result.status != Status::pass || (backend != nullptr && backend->emulated)) continue;
    file.write(rows == 0 ? "\n" : ",\n");
    file.write(to_text(row_of(result, *result.timing, report.context, rows++)));
  }
  file.write("\n]\n}\n");
  file.commit();
}

}  // namespace opsweep
