#pragma once

#include <opsweep/reference.h>

#include "harness/timing/stopwatch.h"

namespace opsweep {

/// All that decides how a case is run, judged and timed.
struct Method {
  std::string variant{};  ///< Empty, a name, or "all".
  std::size_t group_size = 0;
  std::uint64_t seed = 0;
  Tolerance tolerance = Tolerance::strict;
  std::optional<Arithmetic> arithmetic{};  ///< If set, it overrules what a kernel or a folder declares.
  bool arithmetic_of_folder = false;       ///< Each case's stored arithmetic stands for `arithmetic`.
  std::uint64_t repeat = 1;
  bool sweep_threads = false;  ///< Kernels on the host are also called with other numbers of threads.
  std::optional<TimingOptions> timing{};
  bool relax_for_plugins = false;  ///< A plugin that passes only the relaxed tolerance is timed, and marked.
  bool find_meets = true;

  [[nodiscard]] Arithmetic allowed() const { return arithmetic.value_or(Arithmetic{}); }

  [[nodiscard]] Method for_case_stored_with(const Arithmetic& stored) const {
    Method method = *this;
    if (arithmetic_of_folder) method.arithmetic = stored;
    return method;
  }

  /// As `--arithmetic` takes it; empty if each kernel is judged as it declares.
  [[nodiscard]] std::string arithmetic_text() const {
    if (arithmetic_of_folder) return "folder";
    return arithmetic ? to_string(*arithmetic) : "";
  }
};

}  // namespace opsweep
