#pragma once

#include <functional>
#include <vector>

namespace opsweep {

inline constexpr std::size_t max_samples = 200;
/// The calls that come first, to warm up and to size the rest.
inline constexpr std::size_t max_pilots = 10;

/// Calls `sample`, which gives nanoseconds, as often as fits in `seconds` of wall time, at least once and at most
/// `most` times.
std::vector<double> collect_samples(const std::function<double()>& sample, double seconds, std::size_t most);

}  // namespace opsweep
