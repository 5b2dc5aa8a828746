#include <opsweep/ops/reduce.h>

#include "reference/job.h"
#include "reference/sums.h"

namespace opsweep::reference {
namespace {

/// Some of a tensor's axes. It is worked out here and not in ops/, so that a mistake there cannot hide.
class AxisSet {
 public:
  /// From the last axis to the first.
  void add(std::size_t size, std::size_t stride) {
    if (size > 1) axes_.push_back({size, stride});
    count_ *= size;
  }

  [[nodiscard]] std::size_t count() const { return count_; }

  [[nodiscard]] std::size_t offset(std::size_t index) const {
    std::size_t offset = 0;
    for (const auto& [size, stride] : axes_) {
      offset += index % size * stride;
      index /= size;
    }
    return offset;
  }

  /// Calls `visit(offset)` for each position, in order.
  template <class Visit>
  void for_each(Visit visit) const {
    const Axis last = axes_.empty() ? Axis{1, 0} : axes_.front();
    for (std::size_t first = 0; first < count_; first += last.size) {
      const std::size_t start = offset(first);
      for (std::size_t i = 0; i < last.size; ++i) visit(start + i * last.stride);
    }
  }

 private:
  struct Axis {
    std::size_t size;
    std::size_t stride;
  };

  std::vector<Axis> axes_;
  std::size_t count_ = 1;
};

struct Reducing {
  ReduceFunction fn;
  DataType type;
  std::size_t count;
  const ErrorModel& model;
};

void emit_if(bool judged, std::size_t index, double value, double bound, Emitter& out) {
  if (judged) {
    out.real(index, value, bound);
  } else {
    out.unjudged(index, value);
  }
}

class RealSum {
 public:
  void add(double x, const Reducing& context) { terms_.add(context.fn == ReduceFunction::sum_square ? x * x : x); }

  void emit(std::size_t index, const Reducing& context, Emitter& out) const {
    const bool mean = context.fn == ReduceFunction::mean;
    const Bounded sum = blocked_sum(terms_, {context.count, mean, is_quantized(context.type)}, context.model);
    emit_if(std::isfinite(sum.error), index, sum.value, sum.error, out);
  }

 private:
  Terms terms_;
};

class WrappingSum {
 public:
  void add(double x, const Reducing& /*context*/) {
    total_ += static_cast<std::uint32_t>(static_cast<std::int32_t>(x));
    (x < 0 ? below_ : above_) += x;
  }

  void emit(std::size_t index, const Reducing& context, Emitter& out) const {
    if (context.model.judges_special() || (below_ >= INT32_MIN && above_ <= INT32_MAX)) {
      out.integer(index, static_cast<std::int32_t>(total_));
    } else {
      out.unjudged(index, static_cast<std::int32_t>(total_));
    }
  }

 private:
  std::uint32_t total_ = 0;
  double below_ = 0;
  double above_ = 0;
};

class ScaledProduct {
 public:
  void add(double x, const Reducing& /*context*/) {
    significand_ *= x;
    if (x == 0 || !std::isfinite(x)) return;
    (std::abs(x) > 1 ? largest_partial_ : smallest_partial_) *= std::abs(x);
    const double size = std::abs(significand_);
    if (size == 0 || !std::isfinite(size) || (size > 0x1p-200 && size < 0x1p200)) return;
    int shift = 0;
    significand_ = std::frexp(significand_, &shift);
    exponent_ += shift;
  }

  void emit(std::size_t index, const Reducing& context, Emitter& out) const {
    const ErrorModel& model = context.model;
    // Far outside every type's range, and still a finite double.
    const double r = std::ldexp(significand_, static_cast<int>(std::clamp<std::int64_t>(exponent_, -600, 600)));
    const double relative = 2 * model.rounding * static_cast<double>(context.count);
    const bool in_range =
        largest_partial_ * (1 + relative) <= model.largest && (smallest_partial_ >= model.floor || significand_ == 0);
    const bool judged = is_quantized(context.type) || (in_range && (std::isfinite(r) || model.judges_special()));
    emit_if(judged, index, r, relative * std::abs(r), out);
  }

 private:
  double significand_ = 1;
  std::int64_t exponent_ = 0;
  double largest_partial_ = 1;
  double smallest_partial_ = 1;
};

bool ties_with(double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); }

bool gives_index(ReduceFunction fn) { return fn == ReduceFunction::argmin || fn == ReduceFunction::argmax; }

/// The first minimum or maximum, or the first NaN; under `ties=last`, the last.
class Extreme {
 public:
  void add(double x, const Reducing& context) {
    const bool beats =
        context.fn == ReduceFunction::min || context.fn == ReduceFunction::argmin ? x < best_ : x > best_;
    const bool replaces = context.model.arithmetic.ties == Arithmetic::Ties::last && ties_with(x, best_);
    if (seen_ == 0 || beats || replaces || (std::isnan(x) && !std::isnan(best_))) {
      best_ = x;
      position_ = seen_;
    }
    ++seen_;
    finite_ = finite_ && std::isfinite(x);
  }

  void emit(std::size_t index, const Reducing& context, Emitter& out) const {
    const double r = gives_index(context.fn) ? static_cast<double>(position_) : best_;
    if (!finite_ && !context.model.judges_special()) {
      out.unjudged(index, r);
    } else if (gives_index(context.fn) || context.type == DataType::s32) {
      out.integer(index, static_cast<std::int64_t>(r));
    } else {
      out.exact(index, r);
    }
  }

 private:
  double best_ = 0;
  std::size_t position_ = 0;
  std::size_t seen_ = 0;
  bool finite_ = true;
};

/// Outputs go in small groups, so that strided lines share the cache lines they read.
template <class Reduction>
void reduce_all(const Job& job, ReduceFunction fn, const AxisSet& kept, const AxisSet& reduced) {
  constexpr std::size_t group = 32;
  const Input x = job.input(0);
  const Reducing context{fn, job.problem().inputs[0].dtype, reduced.count(), job.model()};
  const bool strided = kept.count() > 1 && kept.offset(1) == 1;
  const std::size_t width = strided ? group : 1;
  const auto is_a_tie = [&](const Expected& first, double got) {
    const auto at = [&](double position) {
      return x.real(kept.offset(first.index) + reduced.offset(static_cast<std::size_t>(position)));
    };
    return got >= 0 && got < static_cast<double>(reduced.count()) && ties_with(at(got), at(first.value));
  };
  const bool any_tie = gives_index(fn) && job.model().arithmetic.ties == Arithmetic::Ties::any;
  job.for_each((kept.count() + width - 1) / width, [&](std::size_t number, Emitter& out) {
    if (any_tie) out.also_right = std::cref(is_a_tie);
    const std::size_t first = number * width;
    const std::size_t count = std::min(width, kept.count() - first);
    std::array<Reduction, group> reductions{};
    std::array<std::size_t, group> starts{};
    for (std::size_t i = 0; i < count; ++i) starts[i] = kept.offset(first + i);
    reduced.for_each([&](std::size_t offset) {
      for (std::size_t i = 0; i < count; ++i) reductions[i].add(x.real(starts[i] + offset), context);
    });
    for (std::size_t i = 0; i < count; ++i) reductions[i].emit(first + i, context, out);
  });
}

}  // namespace

void reduce(const Job& job) {
  using enum ReduceFunction;
  const auto op = job.problem().operation.as<Reduce>();
  const TensorInfo& input = job.problem().inputs[0];
  const std::vector<int> axes = op.axes.value_or(std::vector<int>{});
  const int rank = static_cast<int>(input.shape.size());
  AxisSet kept;
  AxisSet reduced;
  std::size_t stride = 1;
  for (int axis = rank - 1; axis >= 0; --axis) {
    const auto size = static_cast<std::size_t>(input.shape[static_cast<std::size_t>(axis)]);
    const bool named = std::ranges::any_of(axes, [&](int given) { return given == axis || given == axis - rank; });
    (named ? reduced : kept).add(size, stride);
    stride *= size;
  }

  const ReduceFunction fn = op.fn.value_or(sum);
  if (fn == prod) {
    reduce_all<ScaledProduct>(job, fn, kept, reduced);
  } else if (fn != sum && fn != mean && fn != sum_square) {
    reduce_all<Extreme>(job, fn, kept, reduced);
  } else if (input.dtype == DataType::s32) {
    reduce_all<WrappingSum>(job, fn, kept, reduced);
  } else {
    reduce_all<RealSum>(job, fn, kept, reduced);
  }
}

}  // namespace opsweep::reference
