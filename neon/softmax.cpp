// softmax and log_softmax: the loops over lines. softmax_forms.h has the arithmetic.
#include "ops/softmax.h"

#include <numbers>

#include "neon/host.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/softmax.cpp"
#include <hwy/foreach_target.h>

#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

#include "neon/softmax_forms.h"

/// The most terms that a thread keeps between passes. Beyond them, computing twice is quicker.
constexpr size_t kept_terms = 1U << 17U;

template <class Term>
Term to_total(double sum) {
  return static_cast<Term>(std::is_integral_v<Term> ? std::min<double>(sum, ops::softmax_sum_limit) : sum);
}

/// A NaN may be lost here; its term brings it back.
template <class T>
HWY_INLINE float peak_of(const T* x, size_t length) {
  const auto larger = [](auto a, auto b) OPSWEEP_INLINE { return hn::Max(a, b); };
  if constexpr (std::is_integral_v<T>) {
    std::array<T, block> peaks;
    if (length > block) {
      const hn::ScalableTag<T> d;
      auto codes = hn::LoadU(d, x + length - block);
#pragma GCC unroll 4
      for (size_t i = 0; i + block < length; i += block) codes = hn::Max(codes, hn::LoadU(d, x + i));
      hn::StoreU(codes, d, peaks.data());
      x = peaks.data();
      length = block;
    }
    return static_cast<float>(max_of_lanes(fold(length, x, splat(INT32_MIN), larger)));
  } else {
    return max_of_lanes(fold(length, x, splat(-std::numeric_limits<float>::infinity()), larger));
  }
}

/// Contiguous lines. Each pass covers a batch of lines, so that short ones do not wait on one another.
template <class T, class Form>
class AlongLines {
 public:
  using Term = typename Form::Term;

  AlongLines(const Problem& problem, const Host& host, const ops::SoftmaxTask& task)
      : form_(task, problem.output.qinfo),
        length_(task.lines.length),
        pitch_(round_up(std::min(length_, kept_terms), lanes)),
        batch_(std::clamp<size_t>(2048 / pitch_, 1, max_batch)),
        stream_(host.streams(problem)),
        partition_(host, task.lines.outer, length_),
        terms_(partition_.parts(), batch_ * pitch_) {}

  void operator()(const Arguments& arguments) const {
    const auto* x = arguments.inputs[0].host<const T>();
    auto* y = arguments.output.host<T>();
    partition_.run([&](size_t begin, size_t end, size_t part) {
      for (size_t line = begin; line < end; line += batch_) {
        run_batch(x + line * length_, y + line * length_, std::min(batch_, end - line), terms_[part]);
      }
    });
  }

 private:
  static constexpr size_t max_batch = 32;

  HWY_NOINLINE void run_batch(const T* x, T* y, size_t lines, Term* terms) const {
    std::array<float, max_batch> peaks;
    std::array<Term, max_batch> totals{};
    std::array<Term, max_batch> factors;
    for (size_t line = 0; line < lines; ++line) peaks[line] = peak_of(x + line * length_, length_);

    // A line longer than kept_terms is alone in its batch, and passes through `terms` in segments.
    double sum = 0;
    for (size_t at = 0; at < length_; at += kept_terms)
      sum += keep_terms(x + at, at, lines, peaks.data(), terms, totals.data());
    if (length_ > kept_terms) totals[0] = to_total<Term>(sum);
    for (size_t line = 0; line < lines; line += lanes) store(form_.factor(load(&totals[line])), &factors[line]);

    const Form form = form_;  // A local copy cannot alias the output.
    for (size_t at = 0; at < length_; at += kept_terms) {
      Term ignored{};
      if (length_ > kept_terms) keep_terms(x + at, at, 1, peaks.data(), terms, &ignored);
      for (size_t line = 0; line < lines; ++line) {
        const auto total = splat(totals[line]);
        const auto factor = splat(factors[line]);
        transform(
            std::min(kept_terms, length_ - at), Sink<T>{y + line * length_ + at, stream_},
            [&](VectorOf<Term> term) OPSWEEP_INLINE { return form.result(term, total, factor); },
            terms + line * pitch_);
      }
    }
  }

  /// Fills `terms` and `totals` for the segment of each line that starts `at`. Gives the last line's sum.
  HWY_NOINLINE double keep_terms(const T* x, size_t at, size_t lines, const float* peaks, Term* HWY_RESTRICT terms,
                                 Term* totals) const {
    // Runs of 16 blocks keep a float's error small, and a fixed-point sum inside 32 bits.
    constexpr size_t run = 16 * block;
    const size_t count = std::min(kept_terms, length_ - at);
    // The arithmetic hides the wait for the next batch.
    const size_t ahead = lines * count * sizeof(T);
    const auto zero = splat(Term{});
    double sum = 0;
    for (size_t line = 0; line < lines; ++line, x += length_, terms += pitch_) {
      const Floats peak = splat(peaks[line]);
      const auto term_of = [&](VectorOf<T> v) OPSWEEP_INLINE { return form_.term(v, peak); };
      sum = 0;
      for (size_t start = 0; start < count; start += run) {
        auto total = zero;
        for_blocks(
            std::min(run, count - start),
            [&](size_t i) OPSWEEP_INLINE {
              prefetch_block(x + start + i, ahead);
              const auto four = apply_to_each(term_of, load_block(x + start + i));
              store_block(four, terms + start + i);
              total += (Form::weight(four.a) + Form::weight(four.b)) + (Form::weight(four.c) + Form::weight(four.d));
            },
            [&](size_t i, size_t n) OPSWEEP_INLINE {
              const auto term = term_of(load(x + start + i, n));
              store(term, terms + start + i);
              total += first_lanes(Form::weight(term), n, zero);
            });
        sum += sum_of_lanes(total);
      }
      totals[line] = to_total<Term>(sum);
    }
    return sum;
  }

  Form form_;
  size_t length_;
  size_t pitch_;
  size_t batch_;
  bool stream_;
  Partition partition_;
  Scratch<Term> terms_;
};

/// Strided lines, a lane for each: a tile of neighbouring lines goes through each pass row by row.
template <class T, class Form>
class AcrossLines {
 public:
  using Term = typename Form::Term;

  AcrossLines(const Problem& problem, const Host& host, const ops::SoftmaxTask& task)
      : form_(task, problem.output.qinfo),
        lines_(task.lines),
        width_(std::min(round_up(lines_.inner, lanes),
                        std::clamp(kept_terms / lines_.length / 64 * 64, size_t{64}, max_width))),
        keeps_terms_(lines_.length * width_ <= kept_terms),
        tiles_(ceil_div(lines_.inner, width_)),
        stream_(host.streams(problem)),
        partition_(host, lines_.outer * tiles_, lines_.length * width_),
        terms_(partition_.parts(), (keeps_terms_ ? lines_.length : 1) * width_) {}

  void operator()(const Arguments& arguments) const {
    partition_.run([&](size_t begin, size_t end, size_t part) {
      for (size_t tile = begin; tile < end; ++tile) {
        const size_t column = tile % tiles_ * width_;
        const size_t start = tile / tiles_ * lines_.length * lines_.inner + column;
        run_tile(arguments.inputs[0].host<const T>() + start, arguments.output.host<T>() + start,
                 std::min(width_, lines_.inner - column), terms_[part]);
      }
    });
  }

 private:
  static constexpr size_t max_width = 1024;
  static constexpr size_t rows_per_sum = 32;

  template <class V>
  using Row = std::array<V, max_width>;

  HWY_NOINLINE void run_tile(const T* x, T* y, size_t count, Term* terms) const {
    const size_t whole = round_up(count, lanes);
    const size_t pitch = keeps_terms_ ? width_ : 0;
    HWY_ALIGN Row<float> peaks;
    HWY_ALIGN Row<Term> totals;
    HWY_ALIGN Row<Term> factors;
    Row<double> sums;
    std::fill_n(peaks.begin(), whole, -std::numeric_limits<float>::infinity());
    for (size_t row = 0; row < lines_.length; ++row) {
      transform(
          count, peaks.data(), [](Floats peak, VectorOf<T> v) OPSWEEP_INLINE { return hn::Max(peak, to_float(v)); },
          peaks.data(), x + row * lines_.inner);
    }

    std::fill_n(sums.begin(), count, 0.0);
    for (size_t first = 0; first < lines_.length; first += rows_per_sum) {
      std::fill_n(totals.begin(), whole, Term{});
      for (size_t row = first; row < std::min(first + rows_per_sum, lines_.length); ++row) {
        keep_terms(x + row * lines_.inner, count, peaks.data(), terms + row * pitch, totals.data());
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
        keep_terms(x + row * lines_.inner, count, peaks.data(), terms, ignored.data());
      }
      transform(
          count, Sink<T>{y + row * lines_.inner, stream_},
          [&](auto term, auto total, auto factor) OPSWEEP_INLINE { return form.result(term, total, factor); },
          terms + row * pitch, totals.data(), factors.data());
    }
  }

  HWY_NOINLINE void keep_terms(const T* x, size_t count, const float* peaks, Term* HWY_RESTRICT terms,
                               Term* HWY_RESTRICT totals) const {
    const auto add = [](auto total, auto term) OPSWEEP_INLINE { return total + Form::weight(term); };
    const auto term_of = [&](VectorOf<T> v, Floats peak) OPSWEEP_INLINE { return form_.term(v, peak); };
    for_blocks(
        count,
        [&](size_t i) OPSWEEP_INLINE {
          prefetch_block(x + i, width_ * sizeof(T));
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
  Partition partition_;
  Scratch<Term> terms_;
};

template <template <class, class> class Loops>
Kernel build(const Problem& problem, const Host& host) {
  using enum DataType;
  const ops::SoftmaxTask task(problem);
  return with_storage<f32, f16, qasymm8, qasymm8_signed>(problem.output.dtype, [&]<class T>() -> Kernel {
    if constexpr (std::is_integral_v<T>) {
      if (task.form == ops::SoftmaxForm::fixed_point) return Loops<T, FixedPointForm<T>>(problem, host, task);
    }
    if (task.form == ops::SoftmaxForm::logarithm) return Loops<T, LogarithmForm<T>>(problem, host, task);
    return Loops<T, PlainForm<T>>(problem, host, task);
  });
}

}  // namespace

Variants softmax(const Problem& problem, const Host& host) {
  if (ops::SoftmaxTask(problem).lines.inner > 1)
    return {{"across_lines", [&] { return build<AcrossLines>(problem, host); }}};
  return {{"along_lines", [&] { return build<AlongLines>(problem, host); }}};
}

Variants log_softmax(const Problem& problem, const Host& host) { return softmax(problem, host); }

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
