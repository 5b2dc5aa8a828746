// A runner's host memory. Each buffer lies between two pages that cannot be accessed, and is private to the runner:
// shared memory would lack huge pages, and time a kernel on other memory than its users have.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "harness/runner/protocol.h"

namespace opsweep {

/// Small buffers are kept for later cases, since making one takes longer than a small case does.
class GuardedMemory {
 public:
  /// `bytes` is a multiple of a page. Throws std::bad_alloc.
  void* allocate(std::uint64_t number, std::size_t bytes, const std::string& name);
  void release(std::uint64_t number);

  /// From now on, a SIGSEGV names the guard page that was hit in `shared`, and then ends the process.
  /// This object must never be destroyed.
  void report_stray_accesses(SharedArea& shared) const;

  /// Says which buffer's guard page holds `address`, or gives an empty text. A signal handler may call it.
  [[nodiscard]] std::string_view guard_page_at(const void* address) const;

 private:
  struct Buffer {
    std::shared_ptr<void> mapping;
    std::size_t bytes;
    std::string access_before;
    std::string access_after;
  };

  std::map<std::uint64_t, Buffer> in_use_;
  std::multimap<std::size_t, std::shared_ptr<void>> spare_;
};

/// A plugin has no way to say why it gave up, but a failed malloc leaves its mark in errno.
void note_lack_of_memory(SharedArea& shared);

}  // namespace opsweep
