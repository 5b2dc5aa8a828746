#include "neon/host.h"

#include <hwy/cache_control.h>

#include <cstring>
#include <new>

namespace opsweep::cpu {

Partition::Partition(const Host& host, std::size_t items, std::size_t cost, std::size_t step) : items_(items) {
  // Waking a thread costs about as much as this many elements.
  constexpr std::size_t least_share = 8192;
  const std::size_t useful_threads = std::clamp<std::size_t>(items * cost / least_share, 1, host.threads);
  share_ = round_up(ceil_div(items, useful_threads), step);
  parts_ = ceil_div(items, share_);
}

void Partition::run_parts(const void* work, void (*call)(const void*, std::size_t, std::size_t, std::size_t)) const {
  const auto run_part = [&](std::size_t part) {
    call(work, part * share_, std::min(items_, (part + 1) * share_), part);
    hwy::FlushStream();  // Streamed stores are not ordered until this.
  };
  if (parts_ == 1) {
    run_part(0);
    return;
  }
#pragma omp parallel for num_threads(parts_) schedule(static)
  for (std::size_t part = 0; part < parts_; ++part) run_part(part);
}

std::shared_ptr<void> allocate_scratch(std::size_t bytes) {
  constexpr std::align_val_t cache_line{64};
  return {std::memset(operator new(bytes, cache_line), 0, bytes),
          [](void* memory) { operator delete(memory, cache_line); }};
}

}  // namespace opsweep::cpu
