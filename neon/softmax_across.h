// The loops of softmax over strided lines. Part of softmax.cpp.

/// A lane for each line: a tile of neighbouring lines goes through each pass row by row.
template <class T, class Form>
class AcrossLines {
 public:
  AcrossLines(const Problem& problem, const Host& host, const ops::SoftmaxTask& task)
      : form_(task, problem.output.qinfo),
        lines_(task.lines),
        width_(std::min(round_up(lines_.inner, lanes),
                        std::clamp(kept_terms / 2 / lines_.length / 64 * 64, size_t{64}, max_width))),
        keeps_terms_(lines_.length * width_ <= kept_terms),
        tiles_(ceil_div(lines_.inner, width_)),
        stream_(host.streams(problem)),
        copies_(stream_ && keeps_terms_),
        partition_(host, lines_.outer * tiles_, lines_.length * width_),
        terms_(partition_.parts(), (keeps_terms_ ? lines_.length : 1) * width_),
        rows_(partition_.parts(), copies_ ? lines_.length * width_ : 0) {}

  void operator()(const Arguments& arguments) const {
    const auto* x = arguments.inputs[0].host<const T>();
    partition_.run([&](size_t begin, size_t end, size_t part) {
      Tile tile = tile_at(begin);
      for (size_t row = 0; copies_ && row < lines_.length; ++row) copy_row(x, tile, row, part);
      for (size_t number = begin; number < end; ++number) {
        const Tile next = number + 1 < end ? tile_at(number + 1) : Tile{tile.start, 0};
        run_tile(x, arguments.output.host<T>(), std::exchange(tile, next), next, part);
      }
    });
  }

 private:
  using Term = typename Form::Term;

  static constexpr size_t max_width = 1024;
  static constexpr size_t rows_per_sum = 32;

  template <class V>
  using Row = std::array<V, max_width>;

  struct Tile {
    size_t start;
    size_t count;
  };

  [[nodiscard]] Tile tile_at(size_t number) const {
    const size_t column = number % tiles_ * width_;
    return {number / tiles_ * lines_.length * lines_.inner + column, std::min(width_, lines_.inner - column)};
  }

  void copy_row(const T* x, Tile tile, size_t row, size_t part) const {
    std::copy_n(x + tile.start + row * lines_.inner, tile.count, rows_[part] + row * width_);
  }

  HWY_NOINLINE void run_tile(const T* x, T* y, Tile tile, Tile next, size_t part) const {
    const auto row_at = [&](size_t row) {
      return copies_ ? rows_[part] + row * width_ : x + tile.start + row * lines_.inner;
    };
    const size_t count = tile.count;
    const size_t whole = round_up(count, lanes);
    const size_t pitch = keeps_terms_ ? width_ : 0;
    Term* const terms = terms_[part];
    HWY_ALIGN Row<Logit<T>> peaks;
    HWY_ALIGN Row<Term> totals;
    HWY_ALIGN Row<Term> factors;
    Row<double> sums;
    std::fill_n(peaks.begin(), whole, lowest_logit<T>);
    for (size_t row = 0; row < lines_.length; ++row) {
      transform(
          count, peaks.data(), [](auto peak, auto v) OPSWEEP_INLINE { return hn::Max(peak, v); }, peaks.data(),
          row_at(row));
    }

    std::fill_n(sums.begin(), count, 0.0);
    for (size_t first = 0; first < lines_.length; first += rows_per_sum) {
      std::fill_n(totals.begin(), whole, Term{});
      for (size_t row = first; row < std::min(first + rows_per_sum, lines_.length); ++row) {
        keep_terms(row_at(row), count, peaks.data(), terms + row * pitch, totals.data(),
                   x + next.start + row * lines_.inner);
        if (copies_) copy_row(x, next, row, part);
      }
      for (size_t i = 0; i < count; ++i) sums[i] += totals[i];
    }
    for (size_t i = 0; i < count; ++i) totals[i] = to_total<Term>(sums[i]);
    for (size_t i = 0; i < count; i += lanes) store(form_.factor(load(&totals[i])), &factors[i]);

    const Form form = form_;  // A local copy cannot alias the output.
    HWY_ALIGN Row<Term> ignored;
    for (size_t row = 0; row < lines_.length; ++row) {
      if (!keeps_terms_) {
        std::fill_n(ignored.begin(), whole, Term{});
        keep_terms(row_at(row), count, peaks.data(), terms, ignored.data(), row_at(row));
      }
      transform(
          count, Sink<T>{y + tile.start + row * lines_.inner, stream_},
          [&](auto term, auto total, auto factor) OPSWEEP_INLINE { return form.result(term, total, factor); },
          terms + row * pitch, totals.data(), factors.data());
    }
  }

  /// The arithmetic hides the wait for the row at `wanted`.
  HWY_NOINLINE void keep_terms(const T* x, size_t count, const Logit<T>* peaks, Term* HWY_RESTRICT terms,
                               Term* HWY_RESTRICT totals, const T* wanted) const {
    const auto add = [&](auto total, auto term) OPSWEEP_INLINE { return total + form_.weight(term); };
    const auto term_of = [&](VectorOf<T> v, VectorOf<T> peak) OPSWEEP_INLINE { return form_.term(v, peak); };
    for_blocks(
        count,
        [&](size_t i) OPSWEEP_INLINE {
          prefetch_block(wanted, i * sizeof(T));
          const auto four = apply_to_each(term_of, load_block(x + i), load_block(peaks + i));
          store_block(four, terms + i);
          store_block(apply_to_each(add, load_block(totals + i), four), totals + i);
        },
        [&](size_t i, size_t n) OPSWEEP_INLINE {
          const auto term = term_of(load(x + i, n), load(peaks + i));
          store(term, terms + i);
          store(add(load(totals + i), term), totals + i);
        });
  }

  Form form_;
  ops::Lines lines_;
  size_t width_;
  bool keeps_terms_;
  size_t tiles_;
  bool stream_;
  /// Rows a power of two apart push one another out of the cache, so each goes to `rows_` as it arrives.
  bool copies_;
  Partition partition_;
  Scratch<Term> terms_;
  Scratch<T> rows_;
};
