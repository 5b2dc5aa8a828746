#include "resume/build_digests.h"

#include <dlfcn.h>

#include <filesystem>
#include <set>

#include "io/files.h"
#include "support/text.h"
#include "support/usage_error.h"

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
    if (!file.empty()) digests["plugin " + backends.infos[i].name] = digest(read_file(file));
  }
  return digests;
}

}  // namespace opsweep
