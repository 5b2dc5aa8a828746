// The loops of softmax over contiguous lines, where a vector holds consecutive elements of one line.
// softmax_passes.h describes the three passes.
#if defined(OPSWEEP_NEON_SOFTMAX_ALONG_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SOFTMAX_ALONG_H
#undef OPSWEEP_NEON_SOFTMAX_ALONG_H
#else
#define OPSWEEP_NEON_SOFTMAX_ALONG_H
#endif

#include <algorithm>
#include <array>
#include <type_traits>

#include "core/arithmetic.h"
#include "core/device.h"
#include "core/problem.h"
#include "neon/cache.h"
#include "neon/host.h"
#include "neon/partition.h"
#include "neon/scratch.h"
#include "neon/simd/simd.h"
#include "neon/softmax_passes.h"
#include "ops/softmax.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

/// The most terms that are summed in the lanes of one vector before the sum moves to a double. So few keep a float
/// sum's error small, and a fixed-point sum within 32 bits.
inline constexpr size_t terms_per_sum = 16 * quad;
/// The longest line that ShortLines takes. It keeps the terms of `lanes` lines on the stack.
inline constexpr size_t longest_short_line = 4 * quad;

/// Pass 1: a vector whose largest lane is the line's maximum. A NaN may be lost here, but its term will be NaN anyway.
template <class T>
HWY_INLINE VectorOf<T> lane_maxima(const T* x, size_t length) {
  if constexpr (std::is_integral_v<T>) {
    if (length >= quad) {
      const hn::ScalableTag<T> d;
      const auto as_bytes = [&](auto wide) OPSWEEP_INLINE { return hn::BitCast(d, wide); };
      // Codes are compared as bytes. Starting with the line's last vector, which may overlap the others, avoids a tail.
      auto codes = hn::LoadU(d, x + length - quad);
#pragma GCC unroll 4
      for (size_t i = 0; i + quad < length; i += quad) codes = hn::Max(codes, hn::LoadU(d, x + i));
      // Brings the maximum of each four bytes to the top byte of their 32-bit lane, and then widens it.
      codes = hn::Max(codes, as_bytes(hn::ShiftLeft<16>(hn::BitCast(du, codes))));
      codes = hn::Max(codes, as_bytes(hn::ShiftLeft<8>(hn::BitCast(du, codes))));
      return std::is_signed_v<T> ? hn::ShiftRight<24>(hn::BitCast(di, codes))
                                 : hn::BitCast(di, hn::ShiftRight<24>(hn::BitCast(du, codes)));
    }
  }
  return accumulate_lanes(length, x, splat(lowest_logit<T>),
                          [](auto a, auto b) OPSWEEP_INLINE { return hn::Max(a, b); });
}

/// Pass 2, for up to terms_per_sum elements: stores their terms, and returns a vector whose lanes add up to their
/// weights. `terms` needs room for whole vectors. This pass is bound by arithmetic, so it also prefetches `ahead` bytes
/// on in the input, and in the output `y` unless that is null.
template <class T, class Form>
HWY_INLINE auto store_terms(const Form& form, const T* x, size_t count, VectorOf<T> line_max,
                            typename Form::Term* terms, const T* y, size_t ahead) {
  const auto term_of = [&](VectorOf<T> v) OPSWEEP_INLINE { return form.term(v, line_max); };
  const auto zero = splat(typename Form::Term{});
  auto total = zero;
  for_quads(
      count,
      [&](size_t i) OPSWEEP_INLINE {
        prefetch_quad(x + i, ahead);
        if (y != nullptr) prefetch_quad(y + i, ahead);
        const auto four = apply_to_each(term_of, load_quad(x + i));
        store_quad(four, terms + i);
        total += (form.weight(four.a) + form.weight(four.b)) + (form.weight(four.c) + form.weight(four.d));
      },
      [&](size_t i, size_t n) OPSWEEP_INLINE {
        prefetch_cache_line(x + i, ahead);
        if (y != nullptr) prefetch_cache_line(y + i, ahead);
        const auto term = term_of(load(x + i, n));
        store(term, terms + i);
        total += first_lanes(form.weight(term), n, zero);
      });
  return total;
}

/// Pass 3.
template <class T, class Form, class Term>
HWY_INLINE void write_line(const Form& form, const Term* terms, size_t count, Term line_total, Term line_factor,
                           Sink<T> y) {
  const auto total = splat(line_total);
  const auto factor = splat(line_factor);
  transform(count, y, [&](VectorOf<Term> term) OPSWEEP_INLINE { return form.finish(term, total, factor); }, terms);
}

/// For lines of a few vectors, where merging the lanes of each line alone would take much of the time.
/// It takes `lanes` lines at once, and merges them together (see merge_each).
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

  /// An array whose element i merges the lanes of `lanes_of(i)`, for i below `count`.
  template <class LanesOf, class Merge>
  static HWY_INLINE auto merge_lines(size_t count, LanesOf lanes_of, Merge merge) {
    using V = decltype(lanes_of(0));
    const hn::DFromV<V> d;
    std::array<V, lanes> lines;
#pragma GCC unroll 1
    for (size_t line = 0; line < lanes; ++line) lines[line] = line < count ? lanes_of(line) : hn::Zero(d);
    std::array<hn::TFromV<V>, lanes> results;
    const auto merge_pairs = [&](V low, V high) OPSWEEP_INLINE {
      return merge(hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low));
    };
    store(merge_each(lines, merge_pairs), results.data());
    return results;
  }

  HWY_NOINLINE void run_batch(const T* x, T* y, size_t lines) const {
    const size_t length = length_;
    const size_t pitch = round_up(length, lanes);
    const Form form = form_;  // No store can alias a local copy, so it stays in registers.
    const auto max_of = [&](size_t line) OPSWEEP_INLINE { return lane_maxima(x + line * length, length); };
    const auto maxima = merge_lines(lines, max_of, [](auto a, auto b) OPSWEEP_INLINE { return hn::Max(a, b); });

    HWY_ALIGN std::array<Term, lanes * longest_short_line> terms;
    const size_t ahead = std::max<size_t>(lanes * length * sizeof(T), prefetch_bytes);
    const auto total_of = [&](size_t line) OPSWEEP_INLINE {
      const size_t at = line * length;
      return store_terms(form, x + at, length, splat(maxima[line]), &terms[line * pitch], y + at, ahead);
    };
    const auto totals = merge_lines(lines, total_of, [](auto a, auto b) OPSWEEP_INLINE { return a + b; });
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

/// For lines of any length. Each pass needs the whole result of the one before, so it covers a batch of lines, whose
/// independent work the processor can overlap.
template <class T, class Form>
class AlongLines {
 public:
  AlongLines(const Problem& problem, const Host& host, const ops::SoftmaxTask& task)
      : form_(task, problem.output.qinfo),
        length_(task.lines.length),
        pitch_(round_up(std::min(length_, max_stored_terms), lanes)),
        batch_(std::clamp<size_t>(terms_per_batch / pitch_, 1, lanes)),
        // Unless a line is whole cache lines, neighbouring lines would write one cache line with both kinds of store.
        non_temporal_(host.exceeds_cache(problem) && length_ >= 4 * quad &&
                      length_ * sizeof(T) % cache_line_bytes == 0),
        prefetches_output_(host.exceeds_cache(problem) && !non_temporal_),
        partition_(host, task.lines.outer, length_),
        terms_(partition_.parts(), batch_ * pitch_) {}

  void operator()(const Arguments& arguments) const {
    const auto* x = arguments.inputs[0].host<const T>();
    auto* y = arguments.output.host<T>();
    partition_.run([&](size_t begin, size_t end, size_t part) {
      for (size_t line = begin; line < end; line += batch_) {
        Term* terms = terms_[part];
        // If a long line's terms fit its output exactly, they are stored there, which leaves more of the cache for the
        // next line.
        if constexpr (std::is_same_v<T, Term>) {
          if (batch_ == 1 && pitch_ == length_ && !non_temporal_) terms = y + line * length_;
        }
        run_batch(x + line * length_, y + line * length_, std::min(batch_, end - line), terms);
      }
    });
  }

 private:
  using Term = typename Form::Term;

  /// Few enough that a batch's terms, 8 KiB, stay in the L1 cache.
  static constexpr size_t terms_per_batch = 2048;

  /// A line longer than max_stored_terms is alone in its batch. It goes through `terms` in segments, which pass 3
  /// computes again.
  HWY_NOINLINE void run_batch(const T* x, T* y, size_t lines, Term* terms) const {
    std::array<Logit<T>, lanes> maxima;
    std::array<Term, lanes> totals{};
    std::array<Term, lanes> factors;
    for (size_t line = 0; line < lines; ++line) maxima[line] = max_of_lanes(lane_maxima(x + line * length_, length_));
    for (size_t line = 0; line < lines; ++line) totals[line] = sum_line(x, y, line, maxima[line], terms);
    store(form_.factor(load(totals.data())), factors.data());
    write_lines(x, y, lines, terms, maxima.data(), totals.data(), factors.data());
  }

  /// Pass 2 for one line of the batch.
  HWY_INLINE Term sum_line(const T* x, const T* y, size_t line, const Logit<T>& line_max, Term* terms) const {
    double sum = 0;
    for (size_t at = line * length_, end = at + length_; at < end; at += max_stored_terms) {
      sum += store_segment(x + at, y + at, std::min(max_stored_terms, end - at), line_max, terms + line * pitch_);
    }
    return to_total<Term>(sum);
  }

  /// Pass 3 for the whole batch.
  HWY_INLINE void write_lines(const T* x, T* y, size_t lines, Term* terms, const Logit<T>* maxima, const Term* totals,
                              const Term* factors) const {
    const Form form = form_;  // No store can alias a local copy, so it stays in registers.
    for (size_t line = 0; line < lines; ++line) {
      for (size_t at = line * length_, end = at + length_; at < end; at += max_stored_terms) {
        const size_t count = std::min(max_stored_terms, end - at);
        if (length_ > max_stored_terms) store_segment(x + at, y + at, count, maxima[line], terms);
        write_line(form, terms + line * pitch_, count, totals[line], factors[line], Sink<T>{y + at, non_temporal_});
      }
    }
  }

  /// Stores the terms of `count` elements, and returns the sum of their weights. It prefetches the next batch.
  HWY_NOINLINE double store_segment(const T* x, const T* y, size_t count, Logit<T> line_max, Term* terms) const {
    const Form form = form_;
    const size_t batch_bytes = batch_ * count * sizeof(T);
    double sum = 0;
    for (size_t at = 0; at < count; at += terms_per_sum) {
      sum += sum_of_lanes(store_terms(form, x + at, std::min(terms_per_sum, count - at), splat(line_max), terms + at,
                                      prefetches_output_ ? y + at : nullptr, batch_bytes));
    }
    return sum;
  }

  Form form_;
  size_t length_;
  size_t pitch_;  ///< From one line's terms to the next line's.
  size_t batch_;  ///< In lines.
  bool non_temporal_;
  bool prefetches_output_;
  Partition partition_;
  Scratch<Term> terms_;
};

}  // namespace
}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
