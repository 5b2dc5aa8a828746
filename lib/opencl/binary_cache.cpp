#include "opencl/binary_cache.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace opsweep::opencl {
namespace {

namespace fs = std::filesystem;

std::size_t digest(std::string_view bytes) { return std::hash<std::string_view>{}(bytes); }

std::optional<fs::path> entry_path(const std::string& key) {
  const std::array<std::pair<const char*, const char*>, 3> roots{
      {{"OPSWEEP_CACHE_DIR", "."}, {"XDG_CACHE_HOME", "opsweep"}, {"HOME", ".cache/opsweep"}}};
  for (const auto& [variable, folder] : roots) {
    const char* root = std::getenv(variable);
    if (root != nullptr && *root != '\0') return fs::path(root) / folder / fmt::format("{:016x}.clbin", digest(key));
  }
  return std::nullopt;
}

/// The first line of a cache file. Drivers trust a binary and may crash on a damaged one, so it is checked first.
std::string checksum(const std::string& key, const Binary& binary) {
  return fmt::format("{:016x}", digest(key + std::string(binary.begin(), binary.end())));
}

}  // namespace

std::optional<Binary> load_binary(const std::string& key) {
  const std::optional<fs::path> path = entry_path(key);
  if (!path) return std::nullopt;
  std::ifstream stream(*path, std::ios::binary);
  std::string first_line;
  if (!std::getline(stream, first_line)) return std::nullopt;
  Binary binary(std::istreambuf_iterator<char>(stream), {});
  if (first_line != checksum(key, binary)) return std::nullopt;
  return binary;
}

void save_binary(const std::string& key, const Binary& binary) {
  const std::optional<fs::path> path = entry_path(key);
  if (!path || binary.empty()) return;
  std::error_code ignored;
  fs::create_directories(path->parent_path(), ignored);
  // The rename is atomic, so sweeps can share a cache.
  const fs::path draft = fmt::format("{}.{}", path->string(), gettid());
  std::ofstream(draft, std::ios::binary) << checksum(key, binary) << '\n' << std::string(binary.begin(), binary.end());
  fs::rename(draft, *path, ignored);
  fs::remove(draft, ignored);
}

}  // namespace opsweep::opencl
