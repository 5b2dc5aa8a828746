// The vector loop of an elementwise kernel. neon/elementwise.h says what a chunk is.
//
//   const auto kernel = [](const Chunk& chunk) {
//     map_vectors<float, float>(chunk, [](Floats x) OPSWEEP_INLINE { return hn::Neg(x); });
//   };
//   return elementwise(problem, host, {Operand::input(problem, 0)}, kernel);
#if defined(OPSWEEP_NEON_SIMD_CHUNKS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SIMD_CHUNKS_H
#undef OPSWEEP_NEON_SIMD_CHUNKS_H
#else
#define OPSWEEP_NEON_SIMD_CHUNKS_H
#endif

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "core/device.h"
#include "core/problem.h"
#include "neon/cache.h"
#include "neon/elementwise.h"
#include "neon/host.h"
#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

/// Stores a quad that is already narrowed to 8-bit codes.
template <class Out>
HWY_INLINE void store_quad(Bytes codes, Out* to, bool non_temporal) {
  store_whole(codes, db, reinterpret_cast<uint8_t*>(to), non_temporal);
}

/// Stores fn(in...) for each quad of a chunk. `fn` takes the quad's address in each operand, and returns Four
/// vectors, or Bytes for 8-bit codes. `Out` and `In` are the storage types of the output and of the operands.
template <class Out, class... In, class Fn>
HWY_INLINE void map_quads(const Chunk& chunk, Fn fn) {
  // A NEON quad is only 16 elements, so several share one iteration's overhead. `step` divides Chunk::granule.
  constexpr size_t step = HWY_ARCH_X86 != 0 ? quad : sizeof(Out) == 1 ? 4 * quad : 2 * quad;
  const bool non_temporal = chunk.non_temporal;
  const bool interleaved = has_non_temporal_stores && chunk.interleaved;
  const size_t ahead = interleaved ? interleaved_prefetch_bytes : prefetch_bytes;
  auto* const output = static_cast<Out*>(chunk.output);
  const auto run_range = [&](Out* out, const Out* end, const In*... in) OPSWEEP_INLINE {
    for (; out != end; out += step, ((in += step), ...)) {
      if (non_temporal || interleaved) (prefetch_quad(in, ahead), ...);
#pragma GCC unroll 4
      for (size_t i = 0; i < step; i += quad) store_quad(fn((in + i)...), out + i, non_temporal);
    }
  };
  const auto run_chunk = [&](const In*... in) OPSWEEP_INLINE {
    // Each operand is a reader of its own, so with several the output is cut into fewer ranges.
    constexpr size_t ranges = sizeof...(In) == 1 ? 8 : 4;
    for_each_range<ranges, interleaved_turn_bytes / std::max({sizeof(In)...})>(
        chunk.count, interleaved,
        [&](size_t begin, size_t end) OPSWEEP_INLINE { run_range(output + begin, output + end, (in + begin)...); });
  };
  [&]<size_t... I>(std::index_sequence<I...>)
      OPSWEEP_INLINE { run_chunk(static_cast<const In*>(chunk.operands[I])...); }(std::index_sequence_for<In...>());
}

/// Like map_quads, but `fn` takes one loaded vector of each operand, and returns one vector.
template <class Out, class... In, class Fn>
HWY_INLINE void map_vectors(const Chunk& chunk, Fn fn) {
  map_quads<Out, In...>(chunk, [&](const In*... in) OPSWEEP_INLINE { return apply_to_each(fn, load_quad(in)...); });
}

/// This target's PatternFill.
inline void fill_pattern(std::byte* to, uint32_t pattern, size_t bytes) {
  const Bytes patterns = hn::BitCast(db, hn::Set(du, pattern));
  for (size_t at = 0; at < bytes; at += cache_line_bytes) {
    for (size_t i = 0; i < cache_line_bytes; i += quad) {
      hn::StoreU(patterns, db, reinterpret_cast<uint8_t*>(to) + at + i);
    }
  }
}

/// The variants of an elementwise operator, given its operands and what to do with a chunk of them.
inline Variants elementwise(const Problem& problem, const Host& host, const std::vector<Operand>& operands,
                            const ChunkKernel& kernel) {
  return drive_chunks(problem, host, operands, kernel, fill_pattern);
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
