// The control is a fixed piece of arithmetic, timed around each sample. It slows down while the core is clocked lower
// or shared, so it tells a slow machine from a slow kernel.
#pragma once

namespace opsweep {

struct Controlled {
  double time = 0;
  double control = 0;  ///< The slower of those before and after it.
};

/// Nanoseconds.
double time_control();

}  // namespace opsweep
