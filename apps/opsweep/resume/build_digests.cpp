#include "resume/build_digests.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>
#include <set>

#include "io/files.h"
#include "python/python_file.h"
#include "support/text.h"
#include "support/usage_error.h"
#include "workers/child_process.h"

namespace opsweep {
namespace {

std::string digest(std::string_view bytes) { return fmt::format("{:016x}", stable_hash(bytes)); }

std::string folder_digest(const std::string& folder) {
  std::set<std::string> files;
  std::error_code no_folder;
  for (const auto& entry : std::filesystem::directory_iterator(folder, no_folder)) {
    // Reports may be written to the same folder.
    const std::filesystem::path extension = entry.path().extension();
    if (entry.is_regular_file() && (extension == ".cl" || extension == ".h"))
      files.insert(entry.path().filename().string() + digest(read_file(entry.path())));
  }
  return digest(join({files.begin(), files.end()}, "\n"));
}

std::set<std::string> loaded_libraries() {
  std::set<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* found) {
        static_cast<std::set<std::string>*>(found)->insert(library->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

/// Of all that opening a plugin loads. A plugin is often a thin adapter, and the kernels are in a library behind it.
std::string libraries_digest(const BackendChoice& plugin, const BackendInfo& info, const BackendOptions& options) {
  if (is_python_file(plugin.plugin_file)) {
    std::string all = info.driver;
    for (const std::string& source : PythonFile::at(plugin.plugin_file).sources()) all += digest(read_file(source));
    return digest(all);
  }
  return ask_child("opening " + plugin.name, [&] {
    // This loads the OpenCL drivers, which a report names apart.
    if (info.memory == Memory::opencl) static_cast<void>(Backend::names());
    const std::set<std::string> before = loaded_libraries();
    const Backend opened = plugin.open(options);
    std::size_t sum = 0;
    for (const std::string& path : loaded_libraries()) {
      // Such a library can take hundreds of megabytes, for which stable_hash is slow.
      if (!before.contains(path) && std::filesystem::exists(path)) sum += std::hash<std::string>{}(read_file(path));
    }
    return fmt::format("{:016x}", sum);
  });
}

}  // namespace

std::map<std::string, std::string> build_digests(const FoundBackends& backends, const BackendOptions& options) {
  Dl_info library{};
  dladdr(version().data(), &library);
  std::map<std::string, std::string> digests{
      {"program", digest(read_file("/proc/self/exe"))},
      {"library", digest(read_file(library.dli_fname))},
      {"cl_source", options.cl_source_dir.empty() ? "none" : folder_digest(options.cl_source_dir)},
      {"tuning", options.tuning_file.empty() ? "none" : digest(read_file(options.tuning_file))}};
  for (std::size_t i = 0; i < backends.infos.size(); ++i) {
    // Only the choice has the true bytes of a path that is not UTF-8.
    const std::string& given = backends.choices[i].plugin_file;
    const std::string& file = given.empty() ? backends.infos[i].plugin : given;
    if (file.empty()) continue;
    digests["plugin " + backends.infos[i].name] = digest(read_file(file));
    digests["plugin's libraries " + backends.infos[i].name] =
        libraries_digest(backends.choices[i], backends.infos[i], options);
  }
  return digests;
}

}  // namespace opsweep
