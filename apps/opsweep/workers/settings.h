#pragma once

#include <algorithm>

#include "harness/method.h"
#include "workers/turns.h"

namespace opsweep {

/// How a runner opens a backend.
struct BackendChoice {
  std::string name{};
  std::string plugin_file{};  ///< From --plugin.
  bool stored = false;        ///< Nothing is opened: the outputs are read from a vector folder.

  [[nodiscard]] Backend open(const BackendOptions& options) const;
};

/// The backend of `check`, unless the vector folder names its own.
inline constexpr std::string_view files_backend = "files";

/// The method, with where the backends and files are and how many workers run.
struct Settings : Method {
  std::vector<BackendChoice> backends{};
  BackendOptions backend_options{};

  std::string vector_folder{};  ///< Where the cases came from, for repro commands.
  bool skip_missing = false;    ///< A case whose output is not in that folder is unsupported.
  std::string dump_folder{};
  std::string output_file{};  ///< Gets the first backend's output.

  int jobs = 1;
  std::shared_ptr<Turns> turns{};  ///< If several workers time one device.
  double timeout_seconds = 120;
  double prepare_timeout_seconds = 600;
  bool explain_failures = false;  ///< See EarlierCases.

  [[nodiscard]] std::size_t index_of(std::string_view backend) const {
    return static_cast<std::size_t>(std::ranges::find(backends, backend, &BackendChoice::name) - backends.begin());
  }
};

}  // namespace opsweep
