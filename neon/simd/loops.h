// The loops that own tails, so that a tail goes through the same arithmetic as the body. Part of simd.h.

/// Calls `whole(i)` for each block of `count` elements, and `part(i, n)` for each vector of the rest.
template <class Whole, class Part>
HWY_INLINE void for_blocks(size_t count, Whole whole, Part part) {
  size_t i = 0;
  for (; i + block <= count; i += block) whole(i);
#pragma GCC unroll 1
  for (; i < count; i += lanes) part(i, std::min(lanes, count - i));
}

template <class Fn, class... Vs>
HWY_INLINE auto apply_to_each(Fn fn, const Four<Vs>&... in) {
  return Four<decltype(fn(in.a...))>{fn(in.a...), fn(in.b...), fn(in.c...), fn(in.d...)};
}

/// Where a loop writes. A streamed output bypasses the cache: see Host::streams.
template <class T>
struct Sink {
  T* data;
  bool stream = false;
};

/// out[i] = fn(in[i]...), with `fn` on Floats and Ints as memory.h loads them. `out` may be one of `in`.
template <class Out, class Fn, class... In>
HWY_INLINE void transform(size_t count, Sink<Out> out, Fn fn, const In*... in) {
  // A streamed store needs an aligned address, so the elements before one are a first, short round.
  const bool stream = has_streaming_stores && out.stream && count >= 4 * block;
  const size_t head = stream ? (-reinterpret_cast<std::uintptr_t>(out.data) % 64) / sizeof(Out) : 0;
  size_t end = head > 0 ? head : count;
  for (size_t begin = 0; begin < count; begin = std::exchange(end, count)) {
    for_blocks(
        end - begin,
        [&](size_t i) OPSWEEP_INLINE {
          store_block(apply_to_each(fn, load_block(in + begin + i)...), out.data + begin + i, stream && end == count);
        },
        [&](size_t i, size_t n) OPSWEEP_INLINE { store(fn(load(in + begin + i, n)...), out.data + begin + i, n); });
  }
}

template <class Out, class Fn, class... In>
HWY_INLINE void transform(size_t count, Out* out, Fn fn, const In*... in) {
  transform(count, Sink<Out>{out}, fn, in...);
}

/// Combines `count` elements lane by lane. Spare lanes hold `neutral`.
template <class T, class Combine>
HWY_INLINE VectorOf<T> fold(size_t count, const T* in, VectorOf<T> neutral, Combine combine) {
  Four<VectorOf<T>> all{neutral, neutral, neutral, neutral};
  for_blocks(
      count, [&](size_t i) OPSWEEP_INLINE { all = apply_to_each(combine, all, load_block(in + i)); },
      [&](size_t i, size_t n) OPSWEEP_INLINE { all.a = combine(all.a, first_lanes(load(in + i, n), n, neutral)); });
  return combine(combine(all.a, all.b), combine(all.c, all.d));
}

/// Lane i gets the result of all the lanes of `lines[i]`. `halve(low, high)` merges each pair of neighbouring lanes.
template <class V, class Halve>
HWY_INLINE V merge_each(std::array<V, lanes>& lines, Halve halve) {
#pragma GCC unroll 4
  for (size_t count = lanes / 2; count > 0; count /= 2) {
#pragma GCC unroll 8
    for (size_t i = 0; i < count; ++i) lines[i] = halve(lines[2 * i], lines[2 * i + 1]);
  }
  return lines[0];
}

/// Calls `run(begin, end)` for ranges that cover `count` elements. If `interleaved`, it takes a `Span` from each of
/// several distant streams in turn: a core's prefetcher runs only so far ahead in each, which limits its bandwidth.
template <size_t Streams, size_t Span, class Run>
HWY_INLINE void for_streams(size_t count, bool interleaved, Run run) {
  // An odd length keeps the streams in different sets of the cache.
  const size_t whole_spans = count / (Streams * Span);
  const size_t length = interleaved && whole_spans > 0 ? (whole_spans - 1) | 1U : 0;
  for (size_t turn = 0; turn <= Streams * length; ++turn) {
    const bool rest = turn == Streams * length;
    const size_t begin = (rest ? turn : turn % Streams * length + turn / Streams) * Span;
    run(begin, rest ? count : begin + Span);
  }
}
