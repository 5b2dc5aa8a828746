#include "plugin/plugin_device.h"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>

#include "core/check.h"
#include "core/hosted_device.h"
#include "core/queue_device.h"
#include "plugin/c_problem.h"
#include "plugin/offer.h"

namespace opsweep::plugin {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_alignment = 4096;
constexpr std::size_t max_padding = 1U << 20U;
constexpr std::int32_t max_variants = 1024;

/// Calls a function of the plugin, and turns its answer into an exception.
template <class Call>
void checked(const char* step, Call call) {
  std::array<char, OPSWEEP_MESSAGE_SIZE + 1> message;
  message.front() = message.back() = '\0';
  const std::int32_t status = call(message.data());
  if (status == OPSWEEP_OK) return;
  const char* reason = message.front() != '\0' ? message.data() : "it gave no reason";
  if (status == OPSWEEP_UNSUPPORTED) throw Unsupported(reason);
  throw Error(fmt::format("the plugin's {} failed: {}", step, reason));
}

const opsweep_plugin& load(const std::string& file) {
  // An absolute path keeps dlopen from searching. The library stays loaded: its threads may outlive any backend.
  void* library = dlopen(fs::absolute(file).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw InvalidArgument(fmt::format("cannot load the plugin {}", dlerror()));
  auto* entry = reinterpret_cast<decltype(&opsweep_plugin_entry)>(dlsym(library, "opsweep_plugin_entry"));
  if (entry == nullptr) {
    throw InvalidArgument(fmt::format("{} is no plugin: it does not export opsweep_plugin_entry", file));
  }
  const opsweep_plugin* plugin = entry();
  if (plugin == nullptr) throw InvalidArgument(fmt::format("{}: opsweep_plugin_entry returned null", file));
  return *plugin;
}

void check_description(const std::string& file, const opsweep_plugin& plugin) {
  require(plugin.version >= 1 && plugin.version <= OPSWEEP_PLUGIN_VERSION,
          "{} is for plugin interface version {}, but this release has versions 1 to {}", file, plugin.version,
          OPSWEEP_PLUGIN_VERSION);
  const std::string_view name = plugin.name != nullptr ? plugin.name : "";
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.'; };
  require(!name.empty() && std::ranges::all_of(name, allowed),
          "{}: the plugin's name must be letters, digits, '_', '-' and '.'", file);
  require(plugin.prepare != nullptr && plugin.run != nullptr, "{}: the plugin must set prepare and run", file);
  require(plugin.memory == OPSWEEP_MEMORY_HOST || plugin.memory == OPSWEEP_MEMORY_OPENCL,
          "{}: memory must be OPSWEEP_MEMORY_HOST or OPSWEEP_MEMORY_OPENCL", file);
  require(plugin.alignment <= max_alignment && (plugin.alignment & (plugin.alignment - 1)) == 0,
          "{}: alignment {} must be a power of two up to {}", file, plugin.alignment, max_alignment);
  require(plugin.padding <= max_padding, "{}: padding {} is above the limit of {}", file, plugin.padding, max_padding);
}

/// One prepared case.
class Instance {
 public:
  Instance(const opsweep_plugin& plugin, QueueDevice* queue, const Problem& problem, const std::string& variant,
           const opsweep_problem& setting)
      : plugin_(plugin), queue_(queue), problem_(problem, variant, setting) {
    checked("prepare", [&](char* message) { return plugin_.prepare(problem_.get(), &state_, message); });
  }
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance() {
    if (plugin_.release != nullptr) plugin_.release(state_);
  }

  [[nodiscard]] Arithmetic declared() const {
    if (!has_version_2(plugin_) || plugin_.arithmetic == nullptr) return {};
    const char* text = plugin_.arithmetic(problem_.get(), state_);
    try {
      return parse_arithmetic(text != nullptr ? text : "");
    } catch (const InvalidArgument& error) {
      throw Error(fmt::format("the plugin declares an arithmetic that is not valid: {}", error.what()));
    }
  }

  void run(const Arguments& arguments) const {
    std::array<opsweep_buffer, max_inputs> inputs{};
    std::transform(arguments.inputs.begin(), arguments.inputs.begin() + problem_.get()->input_count, inputs.begin(),
                   [&](const Address& address) { return buffer(address); });
    opsweep_call call{problem_.get(), state_, inputs.data(), buffer(arguments.output), nullptr, nullptr};
    checked("run", [&](char* message) { return plugin_.run(&call, message); });
    if (queue_ == nullptr) return;
    if (call.first_event != nullptr) queue_->adopt_event(call.first_event);
    if (call.last_event != nullptr && call.last_event != call.first_event) queue_->adopt_event(call.last_event);
  }

 private:
  [[nodiscard]] opsweep_buffer buffer(const Address& address) const {
    if (queue_ != nullptr) return {address.handle, address.offset};
    return {address.host<std::byte>(), 0};
  }

  const opsweep_plugin& plugin_;
  QueueDevice* queue_;
  CProblem problem_;
  void* state_ = nullptr;
};

class PluginDevice final : public HostedDevice {
 public:
  PluginDevice(const opsweep_plugin& plugin, std::shared_ptr<Device> host, int threads)
      : HostedDevice(std::move(host)), plugin_(plugin), queue_(dynamic_cast<QueueDevice*>(&HostedDevice::hardware())) {
    info.name = plugin.name;
    const std::string description = plugin.description != nullptr ? plugin.description : plugin.name;
    info.driver = queue_ != nullptr ? description + " on " + info.driver : description;
    info.alignment = std::max<std::size_t>(plugin.alignment, 1);
    info.padding = plugin.padding;
    info.types.assign(all_data_types.begin(),
                      all_data_types.begin() + OPSWEEP_UINT4 + 1);  // Those that plugin.h names.
    info.takes_strides = has_version_2(plugin) && plugin.takes_strides != 0;
    info.takes_computed_weights = has_version_2(plugin) && plugin.parameters != nullptr;
    setting_.threads = threads;
    if (queue_ == nullptr) return;
    const QueueDevice::Handles handles = queue_->handles();
    setting_.cl_context = handles.context;
    setting_.cl_device = handles.device;
    setting_.cl_queue = handles.queue;
  }

  /// A plugin is never timed with copies that it did not make. Without strides of its own it is not offered the case.
  [[nodiscard]] bool takes_strides(const Problem& /*problem*/, std::size_t /*tensor*/) const override { return true; }

  Variants variants(const Problem& given, std::size_t /*group_size*/) override {
    const Problem problem = as_offered(plugin_, given);
    Variants variants;
    for (const std::string& name : variant_names(problem)) {
      const auto declared = std::make_shared<Arithmetic>();
      const auto build = [this, problem, name, declared]() -> Kernel {
        auto instance = std::make_shared<Instance>(plugin_, queue_, problem, name, setting_);
        *declared = instance->declared();
        return [instance](const Arguments& arguments) { instance->run(arguments); };
      };
      variants.push_back({name, build, [declared] { return *declared; }});
    }
    return variants;
  }

 private:
  [[nodiscard]] std::vector<std::string> variant_names(const Problem& problem) const {
    if (plugin_.variant == nullptr) return {"default"};
    const CProblem described(problem, "", setting_);
    std::vector<std::string> names;
    for (std::int32_t i = 0; i < max_variants; ++i) {
      const char* name = plugin_.variant(described.get(), i);
      if (name == nullptr) break;
      names.emplace_back(name);
    }
    return names;
  }

  const opsweep_plugin& plugin_;
  QueueDevice* queue_;
  opsweep_problem setting_{};
};

}  // namespace

std::vector<Shipped> shipped() {
  Dl_info library{};
  dladdr(&max_alignment, &library);
  std::error_code no_folder;
  std::vector<Shipped> plugins;
  for (const auto& entry :
       fs::directory_iterator(fs::path(library.dli_fname).parent_path() / "opsweep/plugins", no_folder)) {
    if (entry.path().extension() == ".so") plugins.push_back({entry.path().stem(), entry.path()});
  }
  std::ranges::sort(plugins, {}, &Shipped::name);
  return plugins;
}

std::shared_ptr<detail::Device> open(const std::string& file, const BackendOptions& options,
                                     const std::function<std::shared_ptr<detail::Device>(Memory)>& open_host) {
  const opsweep_plugin& plugin = load(file);
  check_description(file, plugin);
  const Memory memory = plugin.memory == OPSWEEP_MEMORY_OPENCL ? Memory::opencl : Memory::host;
  auto device = std::make_shared<PluginDevice>(plugin, open_host(memory), options.threads);
  device->info.plugin = file;
  return device;
}

}  // namespace opsweep::plugin
