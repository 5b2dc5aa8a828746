// What the libFuzzer targets share. scripts/fuzz builds and runs them.
#pragma once

#include <fmt/core.h>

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
