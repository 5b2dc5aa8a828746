#include "neon/partition.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <cstddef>

#include "core/arithmetic.h"
#include "neon/host.h"

namespace opsweep::cpu {

Partition::Partition(const Host& host, std::size_t items, std::size_t item_cost, std::size_t step) : items_(items) {
  // Waking a thread costs about as much as processing this many elements.
  constexpr std::size_t min_elements_per_thread = 8192;
  const std::size_t useful_threads =
      std::clamp<std::size_t>(items * item_cost / min_elements_per_thread, 1, host.threads);
  items_per_part_ = round_up(ceil_div(items, useful_threads), step);
  parts_ = ceil_div(items, items_per_part_);
}

void Partition::run_parts(const void* work, void (*call)(const void*, std::size_t, std::size_t, std::size_t)) const {
  const auto run_part = [&](std::size_t part) {
    call(work, part * items_per_part_, std::min(items_, (part + 1) * items_per_part_), part);
    hwy::FlushStream();  // Another thread may not see non-temporal stores until this fence.
  };
  if (parts_ == 1) {
    run_part(0);
    return;
  }
#pragma omp parallel for num_threads(parts_) schedule(static)
  for (std::size_t part = 0; part < parts_; ++part) run_part(part);
}

}  // namespace opsweep::cpu
