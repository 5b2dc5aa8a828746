// Facts about the machine that the kernels run on.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace opsweep::cpu {

std::string processor_name();
bool is_emulated();
std::size_t last_level_cache_bytes();
/// What a product's inputs may take of a core's L2 cache, beside the weights that stream through it.
std::size_t band_cache_bytes();
std::uint64_t memory_bytes();

/// Whether this is an x86 with AMX for int8 and bf16. The first call asks Linux to let the process use it.
bool has_amx();

/// Writes these bytes back and drops them from every cache.
void flush_from_caches(std::span<const std::byte> bytes);

}  // namespace opsweep::cpu
