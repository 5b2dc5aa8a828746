#pragma once

#include <vector>

namespace opsweep {

struct Quartiles {
  double q1;
  double median;
  double q3;
};

/// Interpolated between neighbours, as NumPy does. There is at least one sample.
Quartiles quartiles(std::vector<double> samples);

}  // namespace opsweep
