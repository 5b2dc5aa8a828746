// ggml as a backend. Each of its devices is a variant.
#include "ggml/graph.h"

namespace opsweep::plugins {
namespace {

struct Variant {
  std::string name;
  ggml_backend_dev_t device;
  bool may_repack;
};

std::vector<Variant> find_variants() {
  ggml_log_set(
      [](ggml_log_level level, const char* text, void*) {
        if (level == GGML_LOG_LEVEL_ERROR) std::fputs(text, stderr);
      },
      nullptr);
  ggml_backend_load_all();
  std::vector<Variant> found;
  for (std::size_t i = 0; i < ggml_backend_dev_count(); ++i) {
    ggml_backend_dev_t device = ggml_backend_dev_get(i);
    if (ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_CPU) {
      found.insert(found.begin(), {{"cpu", device, true}, {"cpu_plain", device, false}});
    } else {
      std::string name = ggml_backend_dev_name(device);
      std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
      found.push_back({name, device, true});
    }
  }
  return found;
}

const std::vector<Variant>& variants() {
  static const std::vector<Variant> all = find_variants();
  return all;
}

struct State {
  State(const opsweep_problem& raw, const Variant& variant)
      : problem(raw), graph(problem, variant.device, variant.may_repack) {
    graph.finish(ggml_operators().at(problem.op).build(graph));
  }

  Problem problem;
  Graph graph;
};

std::int32_t prepare(const opsweep_problem* problem, void** state, char* message) {
  return answer(message, [&] {
    need(ggml_operators().contains(problem->op), "ggml has no such operator");
    const auto variant = std::ranges::find(variants(), problem->variant, &Variant::name);
    need(variant != variants().end(), "ggml has no such device");
    *state = new State(*problem, *variant);
  });
}

}  // namespace
}  // namespace opsweep::plugins

const opsweep_plugin* opsweep_plugin_entry() {
  using namespace opsweep::plugins;
  static const std::string description = std::string("ggml ") + ggml_version() + ", commit " + ggml_commit();
  static const opsweep_plugin plugin{
      .version = OPSWEEP_PLUGIN_VERSION,
      .name = "ggml",
      .description = description.c_str(),
      .memory = OPSWEEP_MEMORY_HOST,
      .alignment = 32,
      .padding = 0,
      .prepare = prepare,
      .run = [](opsweep_call* call,
                char* message) { return answer(message, [&] { static_cast<State*>(call->state)->graph.run(*call); }); },
      .release = [](void* state) { delete static_cast<State*>(state); },
      .variant =
          [](const opsweep_problem*, std::int32_t index) {
            return index < std::ssize(variants()) ? variants()[index].name.c_str() : nullptr;
          },
      .arithmetic =
          [](const opsweep_problem*, void* state) {
            const std::string& declared = static_cast<State*>(state)->graph.arithmetic;
            return declared.empty() ? nullptr : declared.c_str();
          },
      .parameters =
          [](const char* op) { return ggml_operators().contains(op) ? ggml_operators().at(op).parameters : nullptr; },
      .takes_strides = 0};
  return &plugin;
}
