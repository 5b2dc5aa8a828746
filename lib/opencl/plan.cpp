#include "opencl/plan.h"

#include <fmt/core.h>

namespace opsweep::opencl {

Defines& Defines::set(std::string_view name, std::size_t value) {
  text_ += fmt::format(" -D{}={}", name, value);
  return *this;
}

void prefer(Choices& choices, std::string_view name) {
  const auto found = std::ranges::find(choices, name, &Choice::name);
  if (found != choices.end()) std::rotate(choices.begin(), found, found + 1);
}

}  // namespace opsweep::opencl
