// A dataset's group can name sizes and use them inside values, as in "shape": "1x{h}x{w}x{g*c}". This ties keys to one
// another (a depthwise convolution's groups to its channels), and lets each dimension vary apart from the rest.
#pragma once

#include <opsweep/params.h>

namespace opsweep {

/// The value of each size in one case, under the key that size_key gives.
struct NamedSizes {
  Params values{};
  std::vector<std::string> used{};  ///< The keys of those that with_sizes has read.
};

/// "{c}" for "C" or "{c}". The braces keep it apart from an operator's keys.
std::string size_key(std::string_view name);

/// Puts a number in place of each {SUM}, where a sum is made of sizes, integers, * and +. Throws UsageError.
std::string with_sizes(std::string_view text, NamedSizes& sizes);

}  // namespace opsweep
