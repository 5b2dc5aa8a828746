// reshape: a copy, since the elements keep their order. Its fastest variant also serves as the memory bandwidth that
// benchmarks of other operators are compared with.
#include <algorithm>
#include <cstring>

#include "core/device.h"
#include "core/problem.h"
#include "neon/cache.h"
#include "neon/host.h"
#include "neon/partition.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/reshape.cpp"
#include <hwy/foreach_target.h>

#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

using Copy = void (*)(uint8_t*, const uint8_t*, size_t);

/// Copies four vectors at a time to aligned addresses. memcpy takes the head before those, and the tail after them.
template <bool NonTemporal, bool Interleaved>
void copy_vectors(uint8_t* to, const uint8_t* from, size_t bytes) {
  const size_t head = std::min(bytes, bytes_to_cache_line(to));
  const size_t body = (bytes - head) / (4 * quad) * (4 * quad);
  std::memcpy(to, from, head);
  constexpr size_t ranges = 8;
  for_each_range<ranges, interleaved_turn_bytes>(body, Interleaved, [&](size_t begin, size_t end) OPSWEEP_INLINE {
    for (size_t i = head + begin; i < head + end; i += 4 * quad) {
      // A quad of floats is four vectors, as one iteration is.
      if constexpr (NonTemporal)
        prefetch_quad(reinterpret_cast<const float*>(from + i),
                      Interleaved ? interleaved_prefetch_bytes : prefetch_bytes);
      for (size_t j = 0; j < 4 * quad; j += quad) store_whole(hn::LoadU(db, from + i + j), db, to + i + j, NonTemporal);
    }
  });
  std::memcpy(to + head + body, from + head + body, bytes - head - body);
}

void copy_with_libc(uint8_t* to, const uint8_t* from, size_t bytes) { std::memcpy(to, from, bytes); }

Kernel build(const Problem& problem, const Host& host, Copy copy) {
  constexpr size_t page_bytes = 4096;
  const Partition partition(host, problem.output.bytes(), 1, page_bytes);
  return [=](const Arguments& arguments) {
    const auto* from = arguments.inputs[0].host<const uint8_t>();
    auto* to = arguments.output.host<uint8_t>();
    if (to == from) return;
    partition.run([&](size_t begin, size_t end, size_t /*part*/) { copy(to + begin, from + begin, end - begin); });
  };
}

}  // namespace

Variants reshape(const Problem& problem, const Host& host) {
  Variants variants{{"memcpy", [&] { return build(problem, host, copy_with_libc); }},
                    {"vectors", [&] { return build(problem, host, copy_vectors<false, false>); }}};
  if (has_non_temporal_stores) {
    host.offer_streamed(variants, problem,
                        {"streamed", [&] { return build(problem, host, copy_vectors<true, false>); }});
    host.offer_streamed(variants, problem,
                        {"interleaved", [&] { return build(problem, host, copy_vectors<true, true>); }});
  }
  return variants;
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
