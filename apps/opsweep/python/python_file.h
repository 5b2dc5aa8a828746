// A user's Python file of kernels and operators. One process, its launcher, loads it and says what it holds. Importing
// PyTorch takes seconds, so the launcher then stays, and starts the file's runners and reference processes as forks of
// itself. apps/python/opsweep/_serve/launcher.py is the other side.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <vector>

#include "support/text.h"
#include "workers/child_process.h"

namespace opsweep {

inline bool is_python_file(std::string_view path) { return lower_case(path).ends_with(".py"); }

/// The file of the Python peer of this name; empty if there is none.
std::string python_peer(std::string_view name);
std::vector<std::string> python_peer_names();

/// Loads each Python file that the words name after --plugin. That comes before they are parsed, since the parameters
/// of a file's operators are flags.
void load_python_plugins(const std::vector<std::string>& words);

class PythonFile {
 public:
  /// The first call loads the file, and registers its operators. Only the program may make it, and no worker.
  /// Throws UsageError with what is wrong with the file.
  static PythonFile& at(const std::string& path);

  explicit PythonFile(const std::string& path);

  [[nodiscard]] const std::string& path() const { return path_; }
  /// The operators that it has kernels for.
  [[nodiscard]] const std::vector<std::string>& operators() const { return operators_; }
  /// The files of the user's own that it has loaded.
  [[nodiscard]] const std::vector<std::string>& sources() const { return sources_; }

  /// The runner becomes the program's child. It maps `shared_file` as its SharedArea.
  [[nodiscard]] std::unique_ptr<ChildProcess> start_runner(int shared_file) const;
  /// Any process may call this. The reference process ends when the channel closes.
  [[nodiscard]] std::unique_ptr<Channel> start_reference() const;

 private:
  /// Passes one end of a new socket to the launcher, with `shared_file` for a runner, and gives the other end.
  [[nodiscard]] std::unique_ptr<Channel> request_process(std::optional<int> shared_file) const;
  void take_kernel(const nlohmann::ordered_json& kernel);

  std::string path_;
  std::unique_ptr<ChildProcess> launcher_;
  std::vector<std::string> operators_;
  std::vector<std::string> sources_;
};

}  // namespace opsweep
