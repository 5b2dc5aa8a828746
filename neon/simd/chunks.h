// The loop of an elementwise kernel. Include it inside the Highway namespace, after neon/elementwise.h outside it.

template <class Out>
HWY_INLINE void store_block(Bytes codes, Out* to, bool stream) {
  store_whole(codes, db, reinterpret_cast<uint8_t*>(to), stream);
}

/// Stores fn(in...) for each block of a chunk. `fn` takes each operand's address, and gives four vectors or Bytes.
template <class Out, class... In, class Fn>
HWY_INLINE void map_blocks(const Chunk& chunk, Fn fn) {
  // NEON's blocks are small, so several share a round's counting.
  constexpr size_t step = HWY_ARCH_X86 != 0 ? block : sizeof(Out) == 1 ? 4 * block : 2 * block;
  const bool stream = chunk.stream;
  const bool interleaved = has_streaming_stores && chunk.interleaved;
  const size_t ahead = interleaved ? 1024 : 2048;
  auto* const output = static_cast<Out*>(chunk.output);
  const auto run = [&](Out* out, const Out* end, const In*... in) OPSWEEP_INLINE {
    for (; out != end; out += step, ((in += step), ...)) {
      if (stream || interleaved) (prefetch_block(in, ahead), ...);
#pragma GCC unroll 4
      for (size_t i = 0; i < step; i += block) store_block(fn((in + i)...), out + i, stream);
    }
  };
  const auto loop = [&](const In*... in) OPSWEEP_INLINE {
    for_streams<sizeof...(In) == 1 ? 8 : 4, 256 / std::max({sizeof(In)...})>(
        chunk.count, interleaved,
        [&](size_t begin, size_t end) OPSWEEP_INLINE { run(output + begin, output + end, (in + begin)...); });
  };
  [&]<size_t... I>(std::index_sequence<I...>)
      OPSWEEP_INLINE { loop(static_cast<const In*>(chunk.operands[I])...); }(std::index_sequence_for<In...>());
}

/// The same, with `fn` on one vector of each operand.
template <class Out, class... In, class Fn>
HWY_INLINE void map_vectors(const Chunk& chunk, Fn fn) {
  map_blocks<Out, In...>(chunk, [&](const In*... in) OPSWEEP_INLINE { return apply_to_each(fn, load_block(in)...); });
}

inline void fill_words(std::byte* to, uint32_t word, size_t bytes) {
  const Bytes words = hn::BitCast(db, hn::Set(du, word));
  for (size_t line = 0; line < bytes; line += 64) {
    for (size_t i = 0; i < 64; i += block) hn::StoreU(words, db, reinterpret_cast<uint8_t*>(to) + line + i);
  }
}

inline Variants elementwise(const Problem& problem, const Host& host, const std::vector<Operand>& operands,
                            const ChunkKernel& kernel) {
  return drive_chunks(problem, host, operands, kernel, fill_words);
}
