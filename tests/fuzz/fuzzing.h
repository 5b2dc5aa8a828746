// What the libFuzzer targets share. scripts/fuzz builds and runs them.
#pragma once

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "support/usage_error.h"

namespace opsweep {

/// Each target defines it. Any way to end but a return or a UsageError is a finding.
void fuzz(std::string_view input);

inline void demand(bool holds, std::string_view promise) {
  if (holds) return;
  fmt::print(stderr, "broken promise: {}\n", promise);
  std::abort();
}

/// The path of a file in memory that holds the input, until the next call.
inline std::string as_file(std::string_view input) {
  static const int file = memfd_create("input", 0);
  demand(ftruncate(file, 0) == 0 && pwrite(file, input.data(), input.size(), 0) == std::ssize(input), "it is stored");
  return fmt::format("/proc/self/fd/{}", file);
}

}  // namespace opsweep

// NOLINTNEXTLINE(misc-definitions-in-headers): each target is one file.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    opsweep::fuzz({reinterpret_cast<const char*>(data), size});
  } catch (const opsweep::UsageError& error) {
    opsweep::demand(std::string_view(error.what()).find('\n') == std::string_view::npos, "a refusal is one line");
  }
  return 0;
}
