// What a kernel may find in its process, and what it may leave there.
#pragma once

#include <cfenv>
#include <cstdint>
#include <string>

namespace opsweep {

/// The rounding mode, the treatment of subnormals and the traps of this thread, as they were at construction.
class FloatMode {
 public:
  FloatMode();

  /// Puts them back. Names what had changed, or gives an empty text.
  [[nodiscard]] std::string restore() const;

 private:
  femode_t saved_{};
  int rounding_;
  std::uint64_t control_;
};

/// While on, memory from malloc is full of large values, so that scratch which is assumed to be zero shows.
void poison_heap(bool on);

/// The same for the stack that the next call will use.
void poison_stack();

}  // namespace opsweep
