// Opening a backend by name.
#include "core/check.h"
#include "neon/device.h"
#include "opencl/open.h"
#include "plugin/plugin_device.h"
#include "registry/registry.h"

namespace opsweep {
namespace {

using DevicePointer = std::shared_ptr<detail::Device>;

DevicePointer open_plugin_device(const std::string& file, std::string_view device, const BackendOptions& options) {
  return plugin::open(file, options, [&](Memory memory) {
    if (memory == Memory::opencl) return opencl::open(device, options);
    return cpu::open("", options);
  });
}

DevicePointer open_device(std::string_view name, const BackendOptions& options) {
  const std::size_t colon = name.find(':');
  const std::string_view family = name.substr(0, colon);
  const std::string_view choice = colon == std::string_view::npos ? "" : name.substr(colon + 1);
  if (family == "cpu") return cpu::open(choice, options);
  if (family == "cl") return opencl::open(choice, options);
  if (name == "neon") return cpu::open(name, options);
  if (name == "reference") return open_reference(cpu::open("", options));
  for (const plugin::Shipped& shipped : plugin::shipped()) {
    if (shipped.name == family) return open_plugin_device(shipped.file, choice, options);
  }
  throw Unsupported(fmt::format("there is no backend \"{}\" here (there are: {})", name,
                                comma_list(Backend::names(), std::identity{})));
}

}  // namespace

Backend Backend::open(std::string_view name, const BackendOptions& options) {
  DevicePointer device = open_device(name, options);
  device->info.name = name;
  return detail::Access::backend(std::move(device), options);
}

Backend Backend::open_plugin(const std::string& file, std::string_view device, const BackendOptions& options) {
  return detail::Access::backend(open_plugin_device(file, device, options), options);
}

Backend open_opencl_queue(void* queue, const BackendOptions& options) {
  return detail::Access::backend(opencl::open_queue(queue, options), options);
}

std::vector<std::string> Backend::names() {
  std::vector<std::string> names{"cpu"};
  for (const std::string& target : cpu::targets()) names.push_back(target == "neon" ? target : "cpu:" + target);
  const std::size_t devices = opencl::device_count();
  if (devices > 0) names.emplace_back("cl");
  for (std::size_t i = 0; i < devices; ++i) names.push_back(fmt::format("cl:{}", i));
  names.emplace_back("reference");
  for (const plugin::Shipped& shipped : plugin::shipped()) names.push_back(shipped.name);
  return names;
}

}  // namespace opsweep
