#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <vector>

namespace opsweep {

/// Bad flags or files. The program prints the message and exits with 2.
class UsageError : public std::runtime_error {
 public:
  template <class... Args>
  explicit UsageError(fmt::format_string<Args...> message, Args&&... args)
      : std::runtime_error(fmt::format(message, std::forward<Args>(args)...)) {}
};

/// Runs `step`, and puts `place` before the message of a UsageError.
template <class Step>
decltype(auto) at_place(std::string_view place, Step step) {
  try {
    return step();
  } catch (const UsageError& error) {
    throw UsageError("{}: {}", place, error.what());
  }
}

/// `; did you mean "beta"?` if one of `names` is close to `typed`, else nothing.
std::string suggestion(std::string_view typed, const std::vector<std::string>& names);

/// The one of `names` that `typed` spells, in any letter case and with dashes for underscores.
/// Else throws `OWNER has no KIND "typed" (it has: ...)`, with a suggestion.
std::string match_name(std::string_view typed, const std::vector<std::string>& names, std::string_view owner,
                       std::string_view kind);

}  // namespace opsweep
