#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace opsweep {

/// An open-addressed set, at a quarter of std::unordered_set's memory.
class SeenHashes {
 public:
  /// False if it was there already.
  bool insert(std::uint64_t hash) {
    if (4 * size_ >= 3 * slots_.size()) {
      for (const std::uint64_t kept : std::exchange(slots_, std::vector<std::uint64_t>(2 * slots_.size()))) {
        if (kept != 0) slot_for(kept) = kept;
      }
    }
    hash |= 1U;  // 0 marks an empty slot.
    const bool is_new = std::exchange(slot_for(hash), hash) == 0;
    size_ += is_new ? 1 : 0;
    return is_new;
  }

 private:
  std::uint64_t& slot_for(std::uint64_t hash) {
    std::size_t at = hash >> 24U;
    while (slots_[at %= slots_.size()] != 0 && slots_[at] != hash) ++at;
    return slots_[at];
  }

  std::vector<std::uint64_t> slots_ = std::vector<std::uint64_t>(1024);
  std::size_t size_ = 0;
};

}  // namespace opsweep
