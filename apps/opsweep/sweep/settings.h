#pragma once

#include <opsweep/reference.h>

#include "timing/stopwatch.h"

namespace opsweep {

/// How a worker opens a backend.
struct BackendChoice {
  std::string name{};
  std::string plugin_file{};  ///< From --plugin.

  [[nodiscard]] Backend open(const BackendOptions& options) const;
};

/// The backend of `check`, whose outputs are read from a vector folder.
inline constexpr std::string_view files_backend = "files";

/// All that decides how a case is run, judged and timed.
struct Settings {
  std::vector<BackendChoice> backends{};
  BackendOptions backend_options{};
  std::string variant{};  ///< Empty, a name, or "all".
  std::size_t group_size = 0;
  std::uint64_t seed = 0;
  Tolerance tolerance = Tolerance::strict;
  std::uint64_t repeat = 1;
  std::optional<TimingOptions> timing{};
  bool relax_for_plugins = false;  ///< A plugin that passes only the relaxed tolerance is timed, and marked.

  std::string vector_folder{};  ///< Where the cases came from, for repro commands.
  std::string dump_folder{};
  std::string output_file{};  ///< Gets the first backend's output.

  int jobs = 1;
  double timeout_seconds = 120;
  double prepare_timeout_seconds = 600;
};

}  // namespace opsweep
