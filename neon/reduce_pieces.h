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
    const auto* x = static_cast<const T*>(piece.data);
    for (size_t row = 0; row < piece.rows; ++row, x += piece.stride) {
      const Partial result = line(x, piece);
      out.values[row] = hn::GetLane(result.value);
      if constexpr (Form::tagged) out.tags[row] = hn::GetLane(result.tag);
    }
  }

  /// A result for each column, of up to 256 rows.
  static void across(Piece piece, Partials out) {
    const auto* x = static_cast<const T*>(piece.data);
    for_blocks(
        piece.columns,
        [&](size_t i) OPSWEEP_INLINE {
          const Four<Partial> results = block_of_columns(x + i, piece);
          store_partial<Form>(results.a, out + i);
          store_partial<Form>(results.b, out + (i + lanes));
          store_partial<Form>(results.c, out + (i + 2 * lanes));
          store_partial<Form>(results.d, out + (i + 3 * lanes));
        },
        [&](size_t i, size_t n) OPSWEEP_INLINE {
          Partial result = Form::start();
          for (size_t row = 0; row < piece.rows; ++row) {
            const auto v = rest(x + i + row * piece.stride, n, piece);
            result = Form::merge(result, Form::of(value(v, piece), position(row, piece)));
          }
          store_partial<Form>(result, out + i);
        });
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
    Partial result = Form::start();
    if constexpr (in_bytes) {
      result.value = splat(static_cast<float>(line_of_bytes(x, piece)));
    } else {
      result = line_of_lanes(x, piece);
    }
    if constexpr (Form::ordered && Form::tagged) result.tag = position(find(result.value, x, piece), piece);
    return result;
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
    return merge_lanes<LineForm>(result);
  }

  static HWY_INLINE int32_t line_of_bytes(const T* x, const Piece& piece) {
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
      add(first_lanes(flipped(load_rest(db, x + i, n, piece), piece), n, hn::Zero(db)));
    }
    if constexpr (!Form::ordered) return total.total() - static_cast<int32_t>(piece.columns) * piece.zero;
    peaks = hn::Max(peaks, hn::BitCast(db, hn::ShiftRight<16>(hn::BitCast(du, peaks))));
    peaks = hn::Max(peaks, hn::BitCast(db, hn::ShiftRight<8>(hn::BitCast(du, peaks))));
    return max_of_lanes(hn::BitCast(di, peaks) & splat(255)) - piece.zero;
  }

  /// The line holds `peak`, so the search ends before any spare lane.
  static HWY_INLINE size_t find(Floats peak, const T* x, const Piece& piece) {
    for (size_t i = 0; i < piece.columns; i += codes ? block : lanes) {
      const size_t n = piece.columns - i;
      std::intptr_t lane = 0;
      if constexpr (codes) {
        const auto code = static_cast<uint8_t>((static_cast<int32_t>(hn::GetLane(peak)) + piece.zero) ^ piece.flip);
        lane = hn::FindFirstTrue(db, load_rest(db, x + i, n, piece) == hn::Set(db, code));
      } else if constexpr (std::is_integral_v<T>) {
        lane = hn::FindFirstTrue(di, bits_of(value(rest(x + i, n, piece), piece)) == bits_of(peak));
      } else {
        const Floats v = value(rest(x + i, n, piece), piece);
        lane = hn::FindFirstTrue(df, hn::Or(v == peak, hn::IsNaN(v)));
      }
      if (lane >= 0) return i + static_cast<size_t>(lane);
    }
    return 0;
  }

  template <class Visit>
  static HWY_INLINE void for_rows(const T* x, const Piece& piece, Visit visit) {
#pragma GCC unroll 2
    for (size_t row = 0; row < piece.rows; ++row, x += piece.stride) {
      prefetch_block(x, piece.rows * piece.stride * sizeof(T));
      visit(x, row);
    }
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
