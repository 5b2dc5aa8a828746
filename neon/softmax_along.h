// The loops of softmax over contiguous lines. Part of softmax.cpp.

/// The most terms that a thread keeps between passes. Beyond them, computing twice is quicker.
inline constexpr size_t kept_terms = 1U << 17U;
/// So many terms keep a float sum's error small, and a fixed-point sum inside 32 bits.
inline constexpr size_t longest_run = 16 * block;
inline constexpr size_t longest_short_line = 4 * block;

/// The type of a lane of VectorOf<T>.
template <class T>
using Logit = hn::TFromV<VectorOf<T>>;

template <class T>
inline constexpr Logit<T> lowest_logit = static_cast<Logit<T>>(std::is_integral_v<T> ? -128 : -HUGE_VALF);

template <class Term>
Term to_total(double sum) {
  return static_cast<Term>(std::is_integral_v<Term> ? std::min<double>(sum, ops::softmax_sum_limit) : sum);
}

/// Lanes whose largest is the line's peak. A NaN may be lost here; its term brings it back.
template <class T>
HWY_INLINE VectorOf<T> peak_lanes(const T* x, size_t length) {
  if constexpr (std::is_integral_v<T>) {
    if (length >= block) {
      const hn::ScalableTag<T> d;
      const auto top_bytes = [&](auto words) OPSWEEP_INLINE { return hn::BitCast(d, words); };
      auto codes = hn::LoadU(d, x + length - block);
#pragma GCC unroll 4
      for (size_t i = 0; i + block < length; i += block) codes = hn::Max(codes, hn::LoadU(d, x + i));
      codes = hn::Max(codes, top_bytes(hn::ShiftLeft<16>(hn::BitCast(du, codes))));
      codes = hn::Max(codes, top_bytes(hn::ShiftLeft<8>(hn::BitCast(du, codes))));
      return std::is_signed_v<T> ? hn::ShiftRight<24>(hn::BitCast(di, codes))
                                 : hn::BitCast(di, hn::ShiftRight<24>(hn::BitCast(du, codes)));
    }
  }
  return fold(length, x, splat(lowest_logit<T>), [](auto a, auto b) OPSWEEP_INLINE { return hn::Max(a, b); });
}

/// Writes up to `longest_run` terms, and gives lanes that add up to their weight.
/// The arithmetic hides the wait for what lies `ahead` bytes on in the input, and in the output `y` unless that is
/// null.
template <class T, class Form>
HWY_INLINE auto keep_run(const Form& form, const T* x, size_t count, VectorOf<T> peak, typename Form::Term* terms,
                         const T* y, size_t ahead) {
  const auto term_of = [&](VectorOf<T> v) OPSWEEP_INLINE { return form.term(v, peak); };
  const auto zero = splat(typename Form::Term{});
  auto total = zero;
  for_blocks(
      count,
      [&](size_t i) OPSWEEP_INLINE {
        prefetch_block(x + i, ahead);
        if (y != nullptr) prefetch_block(y + i, ahead);
        const auto four = apply_to_each(term_of, load_block(x + i));
        store_block(four, terms + i);
        total += (form.weight(four.a) + form.weight(four.b)) + (form.weight(four.c) + form.weight(four.d));
      },
      [&](size_t i, size_t n) OPSWEEP_INLINE {
        prefetch_line(x + i, ahead);
        if (y != nullptr) prefetch_line(y + i, ahead);
        const auto term = term_of(load(x + i, n));
        store(term, terms + i);
        total += first_lanes(form.weight(term), n, zero);
      });
  return total;
}

template <class T, class Form, class Term>
HWY_INLINE void write_line(const Form& form, const Term* terms, size_t count, Term line_total, Term line_factor,
                           Sink<T> y) {
  const auto total = splat(line_total);
  const auto factor = splat(line_factor);
  transform(count, y, [&](VectorOf<Term> term) OPSWEEP_INLINE { return form.result(term, total, factor); }, terms);
}

/// A line for each lane at a time, so that they share the work of merging their lanes.
template <class T, class Form>
class ShortLines {
 public:
  ShortLines(const Problem& problem, const Host& host, const ops::SoftmaxTask& task)
      : form_(task, problem.output.qinfo),
        length_(task.lines.length),
        partition_(host, task.lines.outer, length_, lanes) {}

  void operator()(const Arguments& arguments) const {
    const auto* x = arguments.inputs[0].host<const T>();
    auto* y = arguments.output.host<T>();
    partition_.run([&](size_t begin, size_t end, size_t /*part*/) {
      for (size_t line = begin; line < end; line += lanes) {
        run_batch(x + line * length_, y + line * length_, std::min(lanes, end - line));
      }
    });
  }

 private:
  using Term = typename Form::Term;

  /// For each of `count` lines, the lanes that `lanes_of` gives it, combined.
  template <class LanesOf, class Combine>
  static HWY_INLINE auto merged(size_t count, LanesOf lanes_of, Combine combine) {
    using V = decltype(lanes_of(0));
    const hn::DFromV<V> d;
    std::array<V, lanes> lines;
#pragma GCC unroll 1
    for (size_t line = 0; line < lanes; ++line) lines[line] = line < count ? lanes_of(line) : hn::Zero(d);
    std::array<hn::TFromV<V>, lanes> results;
    const auto halve = [&](V low, V high) OPSWEEP_INLINE {
      return combine(hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low));
    };
    store(merge_each(lines, halve), results.data());
    return results;
  }

  HWY_NOINLINE void run_batch(const T* x, T* y, size_t lines) const {
    const size_t length = length_;
    const size_t pitch = round_up(length, lanes);
    const Form form = form_;  // A local copy cannot alias the output.
    const auto peak_of = [&](size_t line) OPSWEEP_INLINE { return peak_lanes(x + line * length, length); };
    const auto peaks = merged(lines, peak_of, [](auto a, auto b) OPSWEEP_INLINE { return hn::Max(a, b); });

    HWY_ALIGN std::array<Term, lanes * longest_short_line> terms;
    const size_t ahead = std::max<size_t>(lanes * length * sizeof(T), 2048);
    const auto total_of = [&](size_t line) OPSWEEP_INLINE {
      const size_t at = line * length;
      return keep_run(form, x + at, length, splat(peaks[line]), &terms[line * pitch], y + at, ahead);
    };
    const auto totals = merged(lines, total_of, [](auto a, auto b) OPSWEEP_INLINE { return a + b; });
    std::array<Term, lanes> factors;
    store(form_.factor(load(totals.data())), factors.data());
    for (size_t line = 0; line < lines; ++line) {
      write_line(form, &terms[line * pitch], length, totals[line], factors[line], Sink<T>{y + line * length});
    }
  }

  Form form_;
  size_t length_;
  Partition partition_;
};

/// Each pass covers a batch of lines, so that they do not wait on one another.
template <class T, class Form>
class AlongLines {
 public:
  AlongLines(const Problem& problem, const Host& host, const ops::SoftmaxTask& task)
      : form_(task, problem.output.qinfo),
        length_(task.lines.length),
        pitch_(round_up(std::min(length_, kept_terms), lanes)),
        batch_(std::clamp<size_t>(2048 / pitch_, 1, lanes)),
        // Lines that share a cache line would mix both kinds of store in it.
        stream_(host.streams(problem) && length_ >= 4 * block && length_ * sizeof(T) % 64 == 0),
        fetches_output_(host.streams(problem) && !stream_),
        partition_(host, task.lines.outer, length_),
        terms_(partition_.parts(), batch_ * pitch_) {}

  void operator()(const Arguments& arguments) const {
    const auto* x = arguments.inputs[0].host<const T>();
    auto* y = arguments.output.host<T>();
    partition_.run([&](size_t begin, size_t end, size_t part) {
      for (size_t line = begin; line < end; line += batch_) {
        Term* terms = terms_[part];
        // A long line leaves more of the cache to the next if its terms wait in the output, which they just fit.
        if constexpr (std::is_same_v<T, Term>) {
          if (batch_ == 1 && pitch_ == length_ && !stream_) terms = y + line * length_;
        }
        run_batch(x + line * length_, y + line * length_, std::min(batch_, end - line), terms);
      }
    });
  }

 private:
  using Term = typename Form::Term;

  HWY_NOINLINE void run_batch(const T* x, T* y, size_t lines, Term* terms) const {
    std::array<Logit<T>, lanes> peaks;
    std::array<Term, lanes> totals{};
    std::array<Term, lanes> factors;
    for (size_t line = 0; line < lines; ++line) peaks[line] = max_of_lanes(peak_lanes(x + line * length_, length_));
    for (size_t line = 0; line < lines; ++line) {
      // A line longer than kept_terms is alone in its batch, and passes through `terms` in segments.
      double sum = 0;
      for (size_t at = line * length_, end = at + length_; at < end; at += kept_terms) {
        sum += keep_terms(x + at, y + at, std::min(kept_terms, end - at), peaks[line], terms + line * pitch_);
      }
      totals[line] = to_total<Term>(sum);
    }
    store(form_.factor(load(totals.data())), factors.data());

    const Form form = form_;  // A local copy cannot alias the output.
    for (size_t line = 0; line < lines; ++line) {
      for (size_t at = line * length_, end = at + length_; at < end; at += kept_terms) {
        const size_t count = std::min(kept_terms, end - at);
        if (length_ > kept_terms) keep_terms(x + at, y + at, count, peaks[line], terms);
        write_line(form, terms + line * pitch_, count, totals[line], factors[line], Sink<T>{y + at, stream_});
      }
    }
  }

  /// Gives the sum of their weights.
  HWY_NOINLINE double keep_terms(const T* x, const T* y, size_t count, Logit<T> peak, Term* terms) const {
    const Form form = form_;
    const size_t batch_bytes = batch_ * count * sizeof(T);
    double sum = 0;
    for (size_t at = 0; at < count; at += longest_run) {
      sum += sum_of_lanes(keep_run(form, x + at, std::min(longest_run, count - at), splat(peak), terms + at,
                                   fetches_output_ ? y + at : nullptr, batch_bytes));
    }
    return sum;
  }

  Form form_;
  size_t length_;
  size_t pitch_;
  size_t batch_;
  bool stream_;
  bool fetches_output_;
  Partition partition_;
  Scratch<Term> terms_;
};
