// Lets several workers share a device that is being timed. Any number of them may use it at once for calls that are
// only judged, but a timed call has it alone.
#pragma once

#include <functional>

#include "harness/runner/runner.h"

namespace opsweep {

/// A lock that forks of this process share. A worker that dies gives its turn up.
class Turns {
 public:
  Turns();
  Turns(const Turns&) = delete;
  Turns& operator=(const Turns&) = delete;
  ~Turns();

  /// If it has to wait, it calls `waiting` with true before and false after. Within a turn, it takes no other.
  Turn take(Use use, const std::function<void(bool)>& waiting);

 private:
  int file_;
  bool is_held_ = false;
};

}  // namespace opsweep
