#include "harness/timing/statistics.h"

#include <algorithm>
#include <cmath>

namespace opsweep {

Quartiles quartiles(std::vector<double> samples) {
  std::ranges::sort(samples);
  const auto at = [&](double share) {
    const double rank = share * static_cast<double>(samples.size() - 1);
    const auto below = static_cast<std::size_t>(rank);
    return std::lerp(samples[below], samples[std::min(below + 1, samples.size() - 1)], rank - std::floor(rank));
  };
  return {at(0.25), at(0.5), at(0.75)};
}

}  // namespace opsweep
