// What the kernels assume about caches.
//
// A non-temporal store writes to memory without first reading the cache line, and without evicting other data. That is
// faster for an output too large for the cache, but usually slower otherwise. The variants named "streamed" use them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace opsweep::cpu {

inline constexpr std::size_t cache_line_bytes = 64;

/// How far ahead of its loads a sequential loop prefetches. Like the next, it affects only speed.
inline constexpr std::size_t prefetch_bytes = 2048;
/// The same for a loop that reads several ranges in turn (see for_each_range), and so moves more slowly in each.
inline constexpr std::size_t interleaved_prefetch_bytes = 1024;

/// The distance from `address` up to the start of a cache line: 0 to 63.
inline std::size_t bytes_to_cache_line(const void* address) {
  return -reinterpret_cast<std::uintptr_t>(address) % cache_line_bytes;
}

inline bool starts_cache_line(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) % cache_line_bytes == 0;
}

}  // namespace opsweep::cpu
