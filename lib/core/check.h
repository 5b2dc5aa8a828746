#pragma once

#include <fmt/core.h>
#include <opsweep/error.h>

namespace opsweep {

template <class... Args>
void require(bool valid, fmt::format_string<Args...> reason, Args&&... args) {
  if (!valid) throw InvalidArgument(fmt::format(reason, std::forward<Args>(args)...));
}

/// The values that `name` gives for `items`, with commas between them.
template <class Items, class Name>
std::string comma_list(const Items& items, Name name) {
  std::string text;
  for (const auto& item : items) text.append(text.empty() ? "" : ", ").append(name(item));
  return text;
}

}  // namespace opsweep
