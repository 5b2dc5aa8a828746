// The vector loops of reduce. Each call reduces one piece: a rectangle of a matrix, whose lines are short
// enough for a plain float sum to stay accurate. reduce.cpp cuts the tensor into pieces, and merges their results.
//
// Along lines, a line is a row: a vector holds consecutive elements of it, and its lanes are merged at the end.
// Across lines, a line is a column: each lane has a line of its own.
#if defined(OPSWEEP_NEON_REDUCE_PIECES_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_REDUCE_PIECES_H
#undef OPSWEEP_NEON_REDUCE_PIECES_H
#else
#define OPSWEEP_NEON_REDUCE_PIECES_H
#endif

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include "core/arithmetic.h"
#include "neon/cache.h"
#include "neon/reduce_forms.h"
#include "neon/simd/byte_sums.h"
#include "neon/simd/simd.h"
#include "neon/storage.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

/// Accumulators in memory, one for each line. The arrays have room for whole vectors.
struct Accumulators {
  float* values;
  int32_t* tags;

  Accumulators operator+(size_t count) const { return {values + count, tags + count}; }
};

struct Piece {
  const void* data;
  const void* tensor_end;  ///< No load may pass this.
  size_t rows;
  size_t columns;
  size_t stride;  ///< From one row to the next, in elements.
  int32_t first;  ///< The position, in its line, of the first element.
  /// An element is read as (bits ^ flip) - zero. That reverses the order for a minimum, makes signed codes unsigned,
  /// and removes the codes' offset, all without a branch.
  int32_t flip;
  int32_t zero;
};

/// The most elements of a row in one piece. Each lane of the four accumulators then adds 128 of them. With the pairwise
/// merges that follow, that stays within the 167 roundings that a sum's bound allows. It is also ByteTotal's limit.
inline constexpr size_t longest_piece = 128 * quad;

template <class Form>
HWY_INLINE Accumulator load_accumulator(Accumulators from) {
  return {load(from.values), Form::tagged ? load(from.tags) : hn::Zero(di)};
}

template <class Form>
HWY_INLINE void store_accumulator(Accumulator acc, Accumulators to) {
  store(acc.value, to.values);
  if constexpr (Form::tagged) store(acc.tag, to.tags);
}

/// Merges `count` accumulators of `later` into those of `earlier`. `count` is rounded up to whole vectors.
template <class Form>
void merge_accumulators(Accumulators earlier, Accumulators later, size_t count) {
  for (size_t i = 0; i < count; i += lanes) {
    store_accumulator<Form>(Form::merge(load_accumulator<Form>(earlier + i), load_accumulator<Form>(later + i)),
                            earlier + i);
  }
}

/// Loads at least `count` lanes. The spare lanes hold whatever follows, since a whole load is faster than a partial
/// one. Only at the tensor's end is the load partial.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_at_least(D d, const T* from, size_t count, const Piece& piece) {
  const auto* stored = reinterpret_cast<const LaneOf<T>*>(from);
  const auto left = static_cast<size_t>(static_cast<const T*>(piece.tensor_end) - from);
  return HWY_LIKELY(left >= hn::MaxLanes(d)) ? hn::LoadU(d, stored) : load_first(d, stored, count);
}

/// T is the input's storage type, except that both 8-bit types are read as uint8_t: see Piece::flip.
template <class T, class Form>
class PieceReducer {
 public:
  /// Writes an accumulator for each row. Rows go `lanes` at a time, so that they share the work of merging their lanes.
  /// For ArgMax, the tag is only where the piece starts; `locate` finds the position later.
  static void along(Piece piece, Accumulators out) {
    for (size_t first = 0; first < piece.rows; first += lanes) {
      const T* x = static_cast<const T*>(piece.data) + first * piece.stride;
      const size_t count = std::min(lanes, piece.rows - first);
      Accumulator results = are_short(x, count, piece) ? reduce_short_lines(x, piece) : reduce_lines(x, count, piece);
      // The byte loops leave the offset in: once in a maximum, and once for each element in a sum.
      if constexpr (in_bytes) {
        results.value -= to_float(splat(piece.zero * static_cast<int32_t>(Form::finds_max ? 1 : piece.columns)));
      }
      if constexpr (Form::finds_max) results.tag = position(0, piece);
      store_accumulator<Form>(results, out + first);
    }
  }

  /// Completes an ArgMax along lines: replaces each tag with the position of the maximum. `piece` must cover whole
  /// lines. The search starts at the piece that won, so the rest of a long line is not read again.
  static void locate(Piece piece, Accumulators maxima) {
    for (size_t row = 0; row < piece.rows; ++row) {
      const T* x = static_cast<const T*>(piece.data) + row * piece.stride;
      const auto first = static_cast<size_t>(maxima.tags[row]);
      maxima.tags[row] = static_cast<int32_t>(find_first(splat(maxima.values[row]), x, first, piece));
    }
  }

  /// Writes an accumulator for each column. The piece has at most 256 rows, so that a byte can hold a row's number and
  /// 16 bits a sum of bytes.
  static void across(Piece piece, Accumulators out) {
    // A hardware prefetcher follows only a few rows at once, so a wide piece is read in bands of rows.
    // The byte loops take taller bands, because they must widen their accumulators at the end of each.
    constexpr size_t max_band_rows = in_bytes ? 50 : 8;
    const size_t rows = piece.rows;
    const size_t band = piece.columns < 4 * quad ? rows : ceil_div(rows, ceil_div(rows, max_band_rows));
    for (size_t row = 0; row < rows; row += band) {
      piece.rows = std::min(band, rows - row);
      reduce_band(static_cast<const T*>(piece.data) + row * piece.stride, piece, out, row > 0);
      piece.first += Form::finds_max && Form::tagged ? static_cast<int32_t>(piece.rows) : 0;
    }
  }

 private:
  static constexpr bool codes = is_byte_code<T>;
  /// Sums and maxima of codes are computed on whole vectors of bytes, without widening each element.
  static constexpr bool in_bytes = codes && (Form::finds_max || std::is_same_v<Form, Sum>);
  /// Along a line, ArgMax takes two passes, rather than track positions: the maximum, then its first place.
  using LineForm = std::conditional_t<Form::finds_max, Max<std::is_same_v<T, int32_t>>, Form>;

  /// Applies Piece::flip and Piece::zero.
  static HWY_INLINE Floats decode(VectorOf<T> v, const Piece& piece) {
    if constexpr (codes) {
      return to_float((v ^ splat(piece.flip)) - splat(piece.zero));
    } else {
      return Form::finds_max ? hn::Xor(hn::BitCast(df, v), from_bits(splat(piece.flip))) : hn::BitCast(df, v);
    }
  }

  static HWY_INLINE VectorOf<T> load_tail(const T* x, size_t count, const Piece& piece) {
    return widen<T>(load_at_least(Narrow<LaneOf<T>>(), x, count, piece));
  }

  static HWY_INLINE Bytes flipped(Bytes v, const Piece& piece) {
    return v ^ hn::Set(db, static_cast<uint8_t>(piece.flip));
  }

  static HWY_INLINE Ints position(size_t index, const Piece& piece) {
    return splat(piece.first + static_cast<int32_t>(index));
  }

  /// Lane i has the result of row i, for `count` rows from `x` on.
  static HWY_INLINE Accumulator reduce_lines(const T* x, size_t count, const Piece& piece) {
    std::array<Accumulator, lanes> lines;
    for (size_t i = 0; i < count; ++i) lines[i] = reduce_line(x + i * piece.stride, piece);
    for (size_t i = count; i < lanes; ++i) lines[i] = lines[0];
    return merge_lanes<LineForm>(lines);
  }

  /// Whether there is a row for every lane, and each is a few whole loads.
  static HWY_INLINE bool are_short(const T* x, size_t count, const Piece& piece) {
    const auto left = static_cast<size_t>(static_cast<const T*>(piece.tensor_end) - x);
    return !in_bytes && piece.columns < quad && count == lanes && left >= (lanes - 1) * piece.stride + quad;
  }

  /// The same results as reduce_lines, but the rows advance together, in registers.
  static HWY_INLINE Accumulator reduce_short_lines(const T* x, const Piece& piece) {
    std::array<Accumulator, lanes> lines;
    OPSWEEP_UNROLL for (Accumulator& line : lines) line = LineForm::identity();
    for (size_t i = 0; i < piece.columns; i += lanes) {
      const size_t count = std::min(lanes, piece.columns - i);
      OPSWEEP_UNROLL for (size_t row = 0; row < lanes; ++row) {
        lines[row] = merge_first(lines[row], load(x + row * piece.stride + i), count, piece);
      }
    }
    return merge_lanes<LineForm>(lines);
  }

  /// An accumulator whose lanes, once merged, are the result of the row at `x`.
  static HWY_INLINE Accumulator reduce_line(const T* x, const Piece& piece) {
    if constexpr (in_bytes) {
      return untagged(to_float(reduce_line_in_bytes(x, piece)));
    } else {
      return reduce_line_widened(x, piece);
    }
  }

  static HWY_INLINE Accumulator reduce_line_widened(const T* x, const Piece& piece) {
    const Accumulator identity = LineForm::identity();
    const auto term = [&](VectorOf<T> v) OPSWEEP_INLINE { return LineForm::single(decode(v, piece), identity.tag); };
    Accumulator result = identity;
    size_t i = 0;
    if (piece.columns >= quad) {
      Four<Accumulator> accumulators = apply_to_each(term, load_quad(x));
      for (i = quad; i + quad <= piece.columns; i += quad) {
        prefetch_quad(x + i, prefetch_bytes);
        accumulators =
            apply_to_each([&](Accumulator acc, VectorOf<T> v) OPSWEEP_INLINE { return LineForm::merge(acc, term(v)); },
                          accumulators, load_quad(x + i));
      }
      result = LineForm::merge(LineForm::merge(accumulators.a, accumulators.b),
                               LineForm::merge(accumulators.c, accumulators.d));
    }
    prefetch_quad(x, prefetch_bytes);
#pragma GCC unroll 1
    for (; i + lanes <= piece.columns; i += lanes) result = LineForm::merge(result, term(load(x + i)));
    const size_t n = piece.columns - i;
    return n > 0 ? merge_first(result, load_tail(x + i, n, piece), n, piece) : result;
  }

  /// Merges the first `count` lanes of `stored` into `result`.
  static HWY_INLINE Accumulator merge_first(Accumulator result, VectorOf<T> stored, size_t count, const Piece& piece) {
    const Accumulator identity = LineForm::identity();
    const Floats terms = LineForm::single(decode(stored, piece), identity.tag).value;
    return LineForm::merge(result, untagged(first_lanes(terms, count, identity.value)));
  }

  /// The same on bytes. It finds both the sum and the maximum, and the compiler drops the unused one.
  static HWY_INLINE Ints reduce_line_in_bytes(const T* x, const Piece& piece) {
    ByteTotal total;
    Bytes maxima = hn::Zero(db);
    const auto accumulate_bytes = [&](Bytes v) OPSWEEP_INLINE {
      total.accumulate(v);
      maxima = hn::Max(maxima, v);
    };
    size_t i = 0;
#pragma GCC unroll 4
    for (; i + quad <= piece.columns; i += quad) {
      prefetch_quad(x + i, prefetch_bytes);
      accumulate_bytes(flipped(hn::LoadU(db, x + i), piece));
    }
    if (const size_t n = piece.columns - i; n > 0) {
      prefetch_quad(x + i, prefetch_bytes);
      accumulate_bytes(first_lanes(flipped(load_at_least(db, x + i, n, piece), piece), n, hn::Zero(db)));
    }
    if constexpr (!Form::finds_max) return total.sums();
    // Brings the maximum of each four bytes to the lowest byte of their 32-bit lane.
    maxima = hn::Max(maxima, hn::BitCast(db, hn::ShiftRight<16>(hn::BitCast(du, maxima))));
    maxima = hn::Max(maxima, hn::BitCast(db, hn::ShiftRight<8>(hn::BitCast(du, maxima))));
    return hn::BitCast(di, maxima) & splat(255);
  }

  /// The first position of `maximum` in the row at `x`, from `i` on. It must be there, so the search never reaches a
  /// spare lane. The first loop skips whole quads, and the second finds the lane.
  static HWY_INLINE size_t find_first(Floats maximum, const T* x, size_t i, const Piece& piece) {
    const auto is_maximum = [&](VectorOf<T> stored) OPSWEEP_INLINE {
      const Floats v = decode(stored, piece);
      return std::is_same_v<T, int32_t> ? hn::RebindMask(df, bits_of(v) == bits_of(maximum))
                                        : hn::Or(v == maximum, hn::IsNaN(v));
    };
    for (; !codes && i + quad <= piece.columns; i += quad) {
      // This row was read a moment ago and is cached, so the memory bus is free to fetch the next tile's rows.
      prefetch_quad(x + i, piece.rows * piece.stride * sizeof(T));
      const auto [a, b, c, d] = apply_to_each(is_maximum, load_quad(x + i));
      if (!hn::AllFalse(df, hn::Or(hn::Or(a, b), hn::Or(c, d)))) break;
    }
    for (; i < piece.columns; i += codes ? quad : lanes) {
      std::intptr_t lane = 0;
      if constexpr (codes) {
        const auto code = static_cast<uint8_t>((static_cast<int32_t>(hn::GetLane(maximum)) + piece.zero) ^ piece.flip);
        lane = hn::FindFirstTrue(db, load_at_least(db, x + i, piece.columns - i, piece) == hn::Set(db, code));
      } else {
        lane = hn::FindFirstTrue(df, is_maximum(load_tail(x + i, piece.columns - i, piece)));
      }
      if (lane >= 0) return i + static_cast<size_t>(lane);
    }
    return 0;
  }

  /// Calls `visit(address, row)` down a quad of columns, and prefetches the same columns of the next band, or in
  /// the tensor's last band, the next columns.
  template <class Visit>
  static HWY_INLINE void for_rows(const T* x, const Piece& piece, Visit visit) {
    const size_t band = piece.rows * piece.stride;
    const bool is_last = static_cast<size_t>(static_cast<const T*>(piece.tensor_end) - x) <= band;
    const size_t ahead = is_last ? 4 * cache_line_bytes : band * sizeof(T);
#pragma GCC unroll 4
    for (size_t row = 0; row < piece.rows; ++row, x += piece.stride) {
      prefetch_quad(x, ahead);
      visit(x, row);
    }
  }

  /// Reduces each column of a band. If `continued`, the results merge into the earlier bands' in `out`.
  static HWY_INLINE void reduce_band(const T* x, const Piece& piece, Accumulators out, bool continued) {
    const auto store_or_merge = [&](Accumulator result, size_t i) OPSWEEP_INLINE {
      store_accumulator<Form>(continued ? Form::merge(load_accumulator<Form>(out + i), result) : result, out + i);
    };
    for_quads(
        piece.columns,
        [&](size_t i) OPSWEEP_INLINE {
          const Four<Accumulator> results = reduce_columns(x + i, piece);
          store_or_merge(results.a, i);
          store_or_merge(results.b, i + lanes);
          store_or_merge(results.c, i + 2 * lanes);
          store_or_merge(results.d, i + 3 * lanes);
        },
        [&](size_t i, size_t n) OPSWEEP_INLINE {
          Accumulator result = Form::identity();
          for (size_t row = 0; row < piece.rows; ++row) {
            const auto v = load_tail(x + i + row * piece.stride, n, piece);
            result = accumulate<Form>(result, decode(v, piece), position(row, piece));
          }
          store_or_merge(result, i);
        });
  }

  /// The accumulators of one quad of columns, over the band's rows.
  static HWY_INLINE Four<Accumulator> reduce_columns(const T* x, const Piece& piece) {
    if constexpr (!in_bytes) {
      Four<Accumulator> accumulators{Form::identity(), Form::identity(), Form::identity(), Form::identity()};
      for_rows(x, piece, [&](const T* at, size_t row) OPSWEEP_INLINE {
        const auto accumulate_row = [&](Accumulator acc, VectorOf<T> v) OPSWEEP_INLINE {
          return accumulate<Form>(acc, decode(v, piece), position(row, piece));
        };
        accumulators = apply_to_each(accumulate_row, accumulators, load_quad(at));
      });
      return accumulators;
    } else if constexpr (Form::finds_max) {
      Bytes maxima = hn::Zero(db);
      Bytes rows = hn::Zero(db);
      for_rows(x, piece, [&](const T* at, size_t row) OPSWEEP_INLINE {
        const Bytes higher = hn::Max(maxima, flipped(hn::LoadU(db, at), piece));
        rows = hn::IfThenElse(higher == maxima, rows, hn::Set(db, static_cast<uint8_t>(row)));
        maxima = higher;
      });
      const auto result = [&](Ints maximum, Ints row) OPSWEEP_INLINE {
        return Form::single(to_float(maximum - splat(piece.zero)), row + splat(piece.first));
      };
      return apply_to_each(result, widen_bytes(maxima), widen_bytes(rows));
    } else {
      ByteLaneSums sums;
      for_rows(x, piece,
               [&](const T* at, size_t) OPSWEEP_INLINE { sums.accumulate(flipped(hn::LoadU(db, at), piece)); });
      const Ints zeros = splat(static_cast<int32_t>(piece.rows) * piece.zero);
      return apply_to_each([&](Ints sum) OPSWEEP_INLINE { return untagged(to_float(sum - zeros)); }, sums.sums());
    }
  }
};

}  // namespace
}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
