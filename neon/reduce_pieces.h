// Reduces one piece of a matrix, short enough for a plain float sum, to partial results. Part of reduce.cpp.

/// A partial result for each output of a tile, with room for whole vectors.
struct Partials {
  float* values;
  int32_t* tags;

  Partials operator+(size_t count) const { return {values + count, tags + count}; }
};

struct Piece {
  const void* data;
  const void* tensor_end;
  size_t rows;
  size_t columns;
  size_t stride;
  int32_t first;  ///< The position, in its line, of the first element.
  /// An element is read as (bits ^ flip) - zero. That negates it for a minimum, and makes int8 codes unsigned.
  int32_t flip;
  int32_t zero;
};

/// With the merges that follow, a chain of 128 additions stays within a sum's bound.
inline constexpr size_t longest_piece = 128 * block;

template <class Form>
HWY_INLINE Partial load_partial(Partials from) {
  return {load(from.values), Form::tagged ? load(from.tags) : hn::Zero(di)};
}

template <class Form>
HWY_INLINE void store_partial(Partial p, Partials to) {
  store(p.value, to.values);
  if constexpr (Form::tagged) store(p.tag, to.tags);
}

template <class Form>
void merge_partials(Partials earlier, Partials later, size_t count) {
  for (size_t i = 0; i < count; i += lanes) {
    store_partial<Form>(Form::merge(load_partial<Form>(earlier + i), load_partial<Form>(later + i)), earlier + i);
  }
}

/// A vector of which `count` lanes are wanted. The others are whatever follows, unless the tensor ends there.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_rest(D d, const T* from, size_t count, const Piece& piece) {
  const auto* stored = reinterpret_cast<const LaneOf<T>*>(from);
  const auto left = static_cast<size_t>(static_cast<const T*>(piece.tensor_end) - from);
  return HWY_LIKELY(left >= hn::MaxLanes(d)) ? hn::LoadU(d, stored) : load_first(d, stored, count);
}

/// T is uint8_t for both 8-bit types.
template <class T, class Form>
class PieceReducer {
 public:
  /// A result for each row.
  static void along(Piece piece, Partials out) {
    for (size_t first = 0; first < piece.rows; first += lanes) {
      const T* x = static_cast<const T*>(piece.data) + first * piece.stride;
      const size_t count = std::min(lanes, piece.rows - first);
      std::array<Partial, lanes> lines;
      for (size_t i = 0; i < count; ++i) lines[i] = line(x + i * piece.stride, piece);
      for (size_t i = count; i < lanes; ++i) lines[i] = lines[0];
      Partial results = merge_lanes<LineForm>(lines);
      if constexpr (in_bytes) {
        results.value -= to_float(splat(piece.zero * static_cast<int32_t>(Form::ordered ? 1 : piece.columns)));
      }
      if constexpr (Form::ordered) results.tag = position(0, piece);
      store_partial<Form>(results, out + first);
    }
  }

  /// `along` leaves only the piece that holds each line's peak. This finds the place in it. `piece` has whole lines.
  static void locate(Piece piece, Partials peaks) {
    for (size_t row = 0; row < piece.rows; ++row) {
      const T* x = static_cast<const T*>(piece.data) + row * piece.stride;
      const auto first = static_cast<size_t>(peaks.tags[row]);
      peaks.tags[row] = static_cast<int32_t>(find(splat(peaks.values[row]), x, first, piece));
    }
  }

  /// A result for each column, of up to 256 rows.
  static void across(Piece piece, Partials out) {
    // Prefetchers follow only a few rows at once. Bytes take more, since each band ends by widening them.
    const size_t rows = piece.rows;
    const size_t band = piece.columns < 4 * block ? rows : ceil_div(rows, ceil_div(rows, in_bytes ? 50 : 8));
    for (size_t row = 0; row < rows; row += band) {
      piece.rows = std::min(band, rows - row);
      band_of_rows(static_cast<const T*>(piece.data) + row * piece.stride, piece, out, row > 0);
      piece.first += Form::ordered && Form::tagged ? static_cast<int32_t>(piece.rows) : 0;
    }
  }

 private:
  static constexpr bool codes = sizeof(T) == 1;
  static constexpr bool in_bytes = codes && (Form::ordered || std::is_same_v<Form, Sum>);
  static constexpr size_t line_prefetch = 2048;
  /// Along a line, an index takes two quick passes: the peak, and then its first place.
  using LineForm = std::conditional_t<Form::ordered, Peak<std::is_same_v<T, int32_t>>, Form>;

  static HWY_INLINE Floats value(VectorOf<T> v, const Piece& piece) {
    if constexpr (codes) {
      return to_float((v ^ splat(piece.flip)) - splat(piece.zero));
    } else {
      return Form::ordered ? hn::Xor(hn::BitCast(df, v), from_bits(splat(piece.flip))) : hn::BitCast(df, v);
    }
  }

  static HWY_INLINE VectorOf<T> rest(const T* x, size_t count, const Piece& piece) {
    return widen<T>(load_rest(Narrow<LaneOf<T>>(), x, count, piece));
  }

  static HWY_INLINE Bytes flipped(Bytes v, const Piece& piece) {
    return v ^ hn::Set(db, static_cast<uint8_t>(piece.flip));
  }

  static HWY_INLINE Ints position(size_t index, const Piece& piece) {
    return splat(piece.first + static_cast<int32_t>(index));
  }

  static HWY_INLINE Partial line(const T* x, const Piece& piece) {
    if constexpr (in_bytes) {
      return untagged(to_float(line_of_bytes(x, piece)));
    } else {
      return line_of_lanes(x, piece);
    }
  }

  static HWY_INLINE Partial line_of_lanes(const T* x, const Piece& piece) {
    const Partial start = LineForm::start();
    const auto term = [&](VectorOf<T> v) OPSWEEP_INLINE { return LineForm::of(value(v, piece), start.tag); };
    Partial result = start;
    size_t i = 0;
    if (piece.columns >= block) {
      Four<Partial> all = apply_to_each(term, load_block(x));
      for (i = block; i + block <= piece.columns; i += block) {
        prefetch_block(x + i, line_prefetch);
        all = apply_to_each([&](Partial p, VectorOf<T> v) OPSWEEP_INLINE { return LineForm::merge(p, term(v)); }, all,
                            load_block(x + i));
      }
      result = LineForm::merge(LineForm::merge(all.a, all.b), LineForm::merge(all.c, all.d));
    }
    prefetch_block(x, line_prefetch);
#pragma GCC unroll 1
    for (; i + lanes <= piece.columns; i += lanes) result = LineForm::merge(result, term(load(x + i)));
    if (const size_t n = piece.columns - i; n > 0) {
      result = LineForm::merge(result, untagged(first_lanes(term(rest(x + i, n, piece)).value, n, start.value)));
    }
    return result;
  }

  static HWY_INLINE Ints line_of_bytes(const T* x, const Piece& piece) {
    ByteTotal total;
    Bytes peaks = hn::Zero(db);
    const auto add = [&](Bytes v) OPSWEEP_INLINE {
      total.add(v);
      peaks = hn::Max(peaks, v);
    };
    size_t i = 0;
#pragma GCC unroll 4
    for (; i + block <= piece.columns; i += block) {
      prefetch_block(x + i, line_prefetch);
      add(flipped(hn::LoadU(db, x + i), piece));
    }
    if (const size_t n = piece.columns - i; n > 0) {
      prefetch_block(x + i, line_prefetch);
      add(first_lanes(flipped(load_rest(db, x + i, n, piece), piece), n, hn::Zero(db)));
    }
    if constexpr (!Form::ordered) return total.sums();
    peaks = hn::Max(peaks, hn::BitCast(db, hn::ShiftRight<16>(hn::BitCast(du, peaks))));
    peaks = hn::Max(peaks, hn::BitCast(db, hn::ShiftRight<8>(hn::BitCast(du, peaks))));
    return hn::BitCast(di, peaks) & splat(255);
  }

  /// The line holds `peak`, so the search ends before any spare lane.
  static HWY_INLINE size_t find(Floats peak, const T* x, size_t i, const Piece& piece) {
    const auto is_peak = [&](VectorOf<T> stored) OPSWEEP_INLINE {
      const Floats v = value(stored, piece);
      return std::is_same_v<T, int32_t> ? hn::RebindMask(df, bits_of(v) == bits_of(peak))
                                        : hn::Or(v == peak, hn::IsNaN(v));
    };
    for (; !codes && i + block <= piece.columns; i += block) {
      // The search reads from the cache, which leaves memory free for the next lines.
      prefetch_block(x + i, piece.rows * piece.stride * sizeof(T));
      const auto [a, b, c, d] = apply_to_each(is_peak, load_block(x + i));
      if (!hn::AllFalse(df, hn::Or(hn::Or(a, b), hn::Or(c, d)))) break;
    }
    for (; i < piece.columns; i += codes ? block : lanes) {
      std::intptr_t lane = 0;
      if constexpr (codes) {
        const auto code = static_cast<uint8_t>((static_cast<int32_t>(hn::GetLane(peak)) + piece.zero) ^ piece.flip);
        lane = hn::FindFirstTrue(db, load_rest(db, x + i, piece.columns - i, piece) == hn::Set(db, code));
      } else {
        lane = hn::FindFirstTrue(df, is_peak(rest(x + i, piece.columns - i, piece)));
      }
      if (lane >= 0) return i + static_cast<size_t>(lane);
    }
    return 0;
  }

  template <class Visit>
  static HWY_INLINE void for_rows(const T* x, const Piece& piece, Visit visit) {
#pragma GCC unroll 4
    for (size_t row = 0; row < piece.rows; ++row, x += piece.stride) {
      prefetch_block(x, piece.rows * piece.stride * sizeof(T));
      visit(x, row);
    }
  }

  static HWY_INLINE void band_of_rows(const T* x, const Piece& piece, Partials out, bool continued) {
    const auto keep = [&](Partial result, size_t i) OPSWEEP_INLINE {
      store_partial<Form>(continued ? Form::merge(load_partial<Form>(out + i), result) : result, out + i);
    };
    for_blocks(
        piece.columns,
        [&](size_t i) OPSWEEP_INLINE {
          const Four<Partial> results = block_of_columns(x + i, piece);
          keep(results.a, i);
          keep(results.b, i + lanes);
          keep(results.c, i + 2 * lanes);
          keep(results.d, i + 3 * lanes);
        },
        [&](size_t i, size_t n) OPSWEEP_INLINE {
          Partial result = Form::start();
          for (size_t row = 0; row < piece.rows; ++row) {
            const auto v = rest(x + i + row * piece.stride, n, piece);
            result = Form::merge(result, Form::of(value(v, piece), position(row, piece)));
          }
          keep(result, i);
        });
  }

  static HWY_INLINE Four<Partial> block_of_columns(const T* x, const Piece& piece) {
    if constexpr (!in_bytes) {
      Four<Partial> all{Form::start(), Form::start(), Form::start(), Form::start()};
      for_rows(x, piece, [&](const T* at, size_t row) OPSWEEP_INLINE {
        const auto add = [&](Partial p, VectorOf<T> v)
                             OPSWEEP_INLINE { return Form::merge(p, Form::of(value(v, piece), position(row, piece))); };
        all = apply_to_each(add, all, load_block(at));
      });
      return all;
    } else if constexpr (Form::ordered) {
      Bytes peaks = hn::Zero(db);
      Bytes rows = hn::Zero(db);
      for_rows(x, piece, [&](const T* at, size_t row) OPSWEEP_INLINE {
        const Bytes higher = hn::Max(peaks, flipped(hn::LoadU(db, at), piece));
        rows = hn::IfThenElse(higher == peaks, rows, hn::Set(db, static_cast<uint8_t>(row)));
        peaks = higher;
      });
      const auto result = [&](Ints peak, Ints row) OPSWEEP_INLINE {
        return Form::of(to_float(peak - splat(piece.zero)), row + splat(piece.first));
      };
      return apply_to_each(result, widen_bytes(peaks), widen_bytes(rows));
    } else {
      ByteLaneSums sums;
      for_rows(x, piece, [&](const T* at, size_t) OPSWEEP_INLINE { sums.add(flipped(hn::LoadU(db, at), piece)); });
      const Ints zeros = splat(static_cast<int32_t>(piece.rows) * piece.zero);
      return apply_to_each([&](Ints sum) OPSWEEP_INLINE { return untagged(to_float(sum - zeros)); }, sums.sums());
    }
  }
};
