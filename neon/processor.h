// Facts about the machine that the kernels run on.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace opsweep::cpu {

std::string processor_name();
bool is_emulated();
std::size_t last_level_cache_bytes();
std::uint64_t memory_bytes();

/// Writes these bytes back and drops them from every cache.
void flush_from_caches(std::span<const std::byte> bytes);

}  // namespace opsweep::cpu
