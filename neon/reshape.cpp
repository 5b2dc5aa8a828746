// A copy. The fastest variant is also the memory limit that benchmarks are measured against.
#include "neon/host.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/reshape.cpp"
#include <hwy/foreach_target.h>

#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

using Copy = void (*)(uint8_t*, const uint8_t*, size_t);

template <bool Stream, bool Interleaved>
void copy_vectors(uint8_t* to, const uint8_t* from, size_t bytes) {
  const size_t head = std::min(bytes, -reinterpret_cast<std::uintptr_t>(to) % 64);
  const size_t body = (bytes - head) / (4 * block) * (4 * block);
  std::memcpy(to, from, head);
  for_streams<8, 256>(body, Interleaved, [&](size_t begin, size_t end) OPSWEEP_INLINE {
    for (size_t i = head + begin; i < head + end; i += 4 * block) {
      if constexpr (Stream) prefetch_block(reinterpret_cast<const float*>(from + i), Interleaved ? 1024 : 2048);
      for (size_t j = 0; j < 4 * block; j += block) store_whole(hn::LoadU(db, from + i + j), db, to + i + j, Stream);
    }
  });
  std::memcpy(to + head + body, from + head + body, bytes - head - body);
}

void copy_with_libc(uint8_t* to, const uint8_t* from, size_t bytes) { std::memcpy(to, from, bytes); }

Kernel build(const Problem& problem, const Host& host, Copy copy) {
  const Partition partition(host, problem.output.bytes(), 1, 4096);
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
  if (has_streaming_stores) {
    host.offer_streamed(variants, problem,
                        {"streamed", [&] { return build(problem, host, copy_vectors<true, false>); }});
    host.offer_streamed(variants, problem,
                        {"interleaved", [&] { return build(problem, host, copy_vectors<true, true>); }});
  }
  return variants;
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
