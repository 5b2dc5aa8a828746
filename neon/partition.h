// Divides a kernel's work among threads. The work is a count of equal items, such as rows or tiles. A part is the
// contiguous range of items that one thread takes. The parts are fixed when the kernel is built.
#pragma once

#include <cstddef>

#include "neon/host.h"

namespace opsweep::cpu {

/// One part for each thread that would have enough to do.
class Partition {
 public:
  /// `items` is at least 1, and `item_cost` is roughly the elements in one. Parts start on multiples of `step`.
  Partition(const Host& host, std::size_t items, std::size_t item_cost, std::size_t step = 1);

  [[nodiscard]] std::size_t parts() const { return parts_; }

  /// Calls `work(begin, end, part)` for each part, in parallel, and waits for them all. `work` must not throw.
  template <class Work>
  void run(const Work& work) const {
    run_parts(&work, [](const void* erased, std::size_t begin, std::size_t end, std::size_t part) {
      (*static_cast<const Work*>(erased))(begin, end, part);
    });
  }

 private:
  /// Not a template, so that only partition.cpp uses OpenMP. Unlike std::function, it allocates nothing.
  void run_parts(const void* work, void (*call)(const void*, std::size_t, std::size_t, std::size_t)) const;

  std::size_t items_;
  std::size_t items_per_part_;
  std::size_t parts_;
};

}  // namespace opsweep::cpu
