#include "opencl/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <string_view>

namespace opsweep::opencl {

Defines& Defines::set(std::string_view name, std::size_t value) {
  text_ += fmt::format(" -D{}={}", name, value);
  return *this;
}

Defines& Defines::struct_size(std::string_view name, std::size_t bytes) {
  return set(fmt::format("HOST_SIZE_{}", name), bytes);
}

void launch_items(Plan& plan, const Entry& entry, std::size_t items, const std::vector<Argument>& arguments) {
  const std::size_t group = plan.group_size(entry, 128);
  plan.launch(entry, ceil_div(items, group), group, arguments);
}

void prefer(Choices& choices, std::string_view name) {
  const auto found = std::ranges::find(choices, name, &Choice::name);
  if (found != choices.end()) std::rotate(choices.begin(), found, found + 1);
}

}  // namespace opsweep::opencl
