// The loops of softmax over strided lines, as when the axis is not the last.
//
// Neighbouring lines are then adjacent in memory, so each lane takes a line of its own, and no lanes need merging. A
// tile is some neighbouring lines, and its row i holds element i of each. Each pass (softmax_passes.h) goes by rows.
#if defined(OPSWEEP_NEON_SOFTMAX_ACROSS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SOFTMAX_ACROSS_H
#undef OPSWEEP_NEON_SOFTMAX_ACROSS_H
#else
#define OPSWEEP_NEON_SOFTMAX_ACROSS_H
#endif

#include <algorithm>
#include <array>
#include <utility>

#include "core/arithmetic.h"
#include "core/device.h"
#include "core/problem.h"
#include "neon/host.h"
#include "neon/partition.h"
#include "neon/scratch.h"
#include "neon/simd/simd.h"
#include "neon/softmax_passes.h"
#include "ops/definition.h"
#include "ops/softmax.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

template <class T, class Form>
class AcrossLines {
 public:
  AcrossLines(const Problem& problem, const Host& host, const ops::SoftmaxTask& task)
      : form_(task, problem.output.qinfo),
        lines_(task.lines),
        width_(choose_width(lines_)),
        stores_terms_(lines_.length * width_ <= max_stored_terms),
        tiles_(ceil_div(lines_.inner, width_)),
        non_temporal_(host.exceeds_cache(problem)),
        copies_rows_(non_temporal_ && stores_terms_),
        partition_(host, lines_.outer * tiles_, lines_.length * width_),
        terms_(partition_.parts(), (stores_terms_ ? lines_.length : 1) * width_),
        rows_(partition_.parts(), copies_rows_ ? lines_.length * width_ : 0) {}

  void operator()(const Arguments& arguments) const {
    const auto* x = arguments.inputs[0].host<const T>();
    partition_.run([&](size_t begin, size_t end, size_t part) {
      Tile tile = tile_at(begin);
      for (size_t row = 0; copies_rows_ && row < lines_.length; ++row) copy_row(x, tile, row, part);
      for (size_t number = begin; number < end; ++number) {
        const Tile next = number + 1 < end ? tile_at(number + 1) : Tile{tile.start, 0};
        run_tile(x, arguments.output.host<T>(), std::exchange(tile, next), next, part);
      }
    });
  }

 private:
  using Term = typename Form::Term;

  /// The most lines in a tile. It sizes the arrays on the stack.
  static constexpr size_t max_width = 1024;
  /// The rows that are summed in 32-bit lanes before the sums move to doubles. So few keep a float sum's error small,
  /// and a fixed-point sum within 32 bits.
  static constexpr size_t rows_per_sum = 32;

  /// A value for each line of a tile.
  template <class V>
  using Row = std::array<V, max_width>;

  struct Tile {
    size_t start;  ///< The index of its first element.
    size_t count;  ///< Of lines.
  };

  /// Where a tile's terms are stored.
  struct Terms {
    Term* data;
    size_t pitch;  ///< From one row to the next.
  };

  /// As many lines as fill half of max_stored_terms, in whole quads on every target.
  static size_t choose_width(const ops::Lines& lines) {
    constexpr size_t widest_quad = 64;
    const size_t fitting = max_stored_terms / 2 / lines.length / widest_quad * widest_quad;
    return std::min(round_up(lines.inner, lanes), std::clamp(fitting, widest_quad, max_width));
  }

  [[nodiscard]] Tile tile_at(size_t number) const {
    const size_t column = number % tiles_ * width_;
    return {number / tiles_ * lines_.length * lines_.inner + column, std::min(width_, lines_.inner - column)};
  }

  void copy_row(const T* x, Tile tile, size_t row, size_t part) const {
    std::copy_n(x + tile.start + row * lines_.inner, tile.count, rows_[part] + row * width_);
  }

  /// Where to read a row of the input.
  HWY_INLINE const T* row_at(const T* x, Tile tile, size_t row, size_t part) const {
    return copies_rows_ ? rows_[part] + row * width_ : x + tile.start + row * lines_.inner;
  }

  /// `next` is the tile that this thread takes next, or one of no lines.
  HWY_NOINLINE void run_tile(const T* x, T* y, Tile tile, Tile next, size_t part) const {
    // If the terms are not all stored, every row's go to the same place.
    const Terms terms{terms_[part], stores_terms_ ? width_ : 0};
    HWY_ALIGN Row<Logit<T>> maxima;
    HWY_ALIGN Row<Term> totals;
    HWY_ALIGN Row<Term> factors;
    find_maxima(x, tile, part, maxima);
    sum_rows(x, tile, next, part, maxima, terms, totals);
    for (size_t i = 0; i < tile.count; i += lanes) store(form_.factor(load(&totals[i])), &factors[i]);
    write_rows(x, y, tile, part, maxima, terms, totals, factors);
  }

  /// Pass 1.
  HWY_INLINE void find_maxima(const T* x, Tile tile, size_t part, Row<Logit<T>>& maxima) const {
    const auto larger = [](auto a, auto b) OPSWEEP_INLINE { return hn::Max(a, b); };
    std::fill_n(maxima.begin(), round_up(tile.count, lanes), lowest_logit<T>);
    for (size_t row = 0; row < lines_.length; ++row) {
      transform(tile.count, maxima.data(), larger, maxima.data(), row_at(x, tile, row, part));
    }
  }

  /// Pass 2. As each row is done with, the same row of the next tile is prefetched, or copied in its place.
  HWY_INLINE void sum_rows(const T* x, Tile tile, Tile next, size_t part, const Row<Logit<T>>& maxima, Terms terms,
                           Row<Term>& totals) const {
    Row<double> sums;
    std::fill_n(sums.begin(), tile.count, 0.0);
    for (size_t first = 0; first < lines_.length; first += rows_per_sum) {
      std::fill_n(totals.begin(), round_up(tile.count, lanes), Term{});
      for (size_t row = first; row < std::min(first + rows_per_sum, lines_.length); ++row) {
        store_row_terms(row_at(x, tile, row, part), tile.count, maxima.data(), terms.data + row * terms.pitch,
                        totals.data(), x + next.start + row * lines_.inner);
        if (copies_rows_) copy_row(x, next, row, part);
      }
      for (size_t i = 0; i < tile.count; ++i) sums[i] += totals[i];
    }
    for (size_t i = 0; i < tile.count; ++i) totals[i] = to_total<Term>(sums[i]);
  }

  /// Pass 3. Terms that were not stored are computed again, a row at a time.
  HWY_INLINE void write_rows(const T* x, T* y, Tile tile, size_t part, const Row<Logit<T>>& maxima, Terms terms,
                             const Row<Term>& totals, const Row<Term>& factors) const {
    const Form form = form_;  // No store can alias a local copy, so it stays in registers.
    const auto finish = [&](auto term, auto total, auto factor)
                            OPSWEEP_INLINE { return form.finish(term, total, factor); };
    HWY_ALIGN Row<Term> unused_totals;
    for (size_t row = 0; row < lines_.length; ++row) {
      if (!stores_terms_) {
        std::fill_n(unused_totals.begin(), round_up(tile.count, lanes), Term{});
        const T* input = row_at(x, tile, row, part);
        store_row_terms(input, tile.count, maxima.data(), terms.data, unused_totals.data(), input);
      }
      transform(tile.count, Sink<T>{y + tile.start + row * lines_.inner, non_temporal_}, finish,
                terms.data + row * terms.pitch, totals.data(), factors.data());
    }
  }

  /// Stores one row's terms, and adds their weights to `totals`. This is bound by arithmetic, so it also prefetches the
  /// row at `upcoming`.
  HWY_NOINLINE void store_row_terms(const T* x, size_t count, const Logit<T>* maxima, Term* HWY_RESTRICT terms,
                                    Term* HWY_RESTRICT totals, const T* upcoming) const {
    const auto accumulate = [&](auto total, auto term) OPSWEEP_INLINE { return total + form_.weight(term); };
    const auto term_of = [&](VectorOf<T> v, VectorOf<T> line_max) OPSWEEP_INLINE { return form_.term(v, line_max); };
    for_quads(
        count,
        [&](size_t i) OPSWEEP_INLINE {
          prefetch_quad(upcoming, i * sizeof(T));
          const auto four = apply_to_each(term_of, load_quad(x + i), load_quad(maxima + i));
          store_quad(four, terms + i);
          store_quad(apply_to_each(accumulate, load_quad(totals + i), four), totals + i);
        },
        [&](size_t i, size_t n) OPSWEEP_INLINE {
          const auto term = term_of(load(x + i, n), load(maxima + i));
          store(term, terms + i);
          store(accumulate(load(totals + i), term), totals + i);
        });
  }

  Form form_;
  ops::Lines lines_;
  size_t width_;
  bool stores_terms_;
  size_t tiles_;
  bool non_temporal_;
  /// Rows that lie a power of two apart map to the same cache sets, and evict one another between passes. So for a
  /// tensor that exceeds the cache, each tile is first copied to the contiguous `rows_`.
  bool copies_rows_;
  Partition partition_;
  Scratch<Term> terms_;
  Scratch<T> rows_;
};

}  // namespace
}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
