#include <opsweep/ops/softmax.h>

#include "core/axis.h"
#include "reference/integer_math.h"
#include "reference/job.h"

namespace opsweep::reference {
namespace {

struct Line {
  std::size_t first;
  std::size_t length;
  std::size_t stride;

  template <class Visit>
  void for_each(Visit visit) const {
    for (std::size_t i = 0; i < length; ++i) visit(first + i * stride);
  }
};

/// The lines are worked out here and not in ops/, so that a mistake there cannot hide.
template <class Op, class Emit>
void for_each_line(const Job& job, const Op& op, Emit emit) {
  const Shape& shape = job.problem().output.shape;
  const std::size_t axis = axis_index(op.axis, shape);
  std::size_t length = 1;
  std::size_t stride = 1;
  for (std::size_t d = axis; d < shape.size(); ++d) {
    (d == axis || op.flatten ? length : stride) *= static_cast<std::size_t>(shape[d]);
  }
  job.for_each(job.problem().output.elements() / length, [&](std::size_t line, Emitter& out) {
    emit(Line{line / stride * stride * length + line % stride, length, stride}, out);
  });
}

/// What both operators need of a line. Shifting by the peak keeps exp in range and changes no result.
class Logits {
 public:
  Logits(const Job& job, const Line& line, double beta) : x_(job.input(0)), model_(job.model()), beta_(beta) {
    line.for_each([&](std::size_t i) {
      peak_ = std::max(peak_, x_.real(i));
      constant_ = constant_ && x_.real(i) == x_.real(line.first);
      finite_ = finite_ && std::isfinite(x_.real(i));
    });
    const auto length = static_cast<double>(line.length);
    // NaN, +inf and a line of -inf each make the total NaN, as they should.
    line.for_each([&](std::size_t i) {
      const double term = std::exp(z(i));
      total += term;
      mean_drift_ += term * drift(i);
      loses_weight_ = loses_weight_ || (difference_overflows(i) && term * length > model_.rounding);
    });
    mean_drift_ /= total;
    total_approximation_ =
        static_cast<double>(line.length) * model_.approximation(total / static_cast<double>(line.length)) / total;
  }

  double total = 0;

  [[nodiscard]] double z(std::size_t i) const { return beta_ * (x_.real(i) - peak_); }

  /// The error in z - ln total that comes of rounding each dequantized input, or of flushing beta.
  [[nodiscard]] double input_error(std::size_t i) const { return drift(i) + mean_drift_; }

  /// What an approximate exp adds to a probability, and to ln total. In a constant line its error cancels.
  [[nodiscard]] double approximation_error(double p) const {
    return constant_ ? 0 : model_.approximation(p * total) / total + p * total_approximation_;
  }
  [[nodiscard]] double log_approximation_error() const { return constant_ ? 0 : total_approximation_; }

  [[nodiscard]] bool judged(std::size_t i) const { return line_judged() && !difference_overflows(i); }

  /// A term that an overflow takes out of the total changes every result. A flushed beta makes NaN of -inf.
  [[nodiscard]] bool line_judged() const {
    return !loses_weight_ && (finite_ || (model_.judges_special() && !beta_is_subnormal()));
  }

 private:
  [[nodiscard]] bool beta_is_subnormal() const { return beta_ < std::numeric_limits<float>::min(); }

  /// x - peak can overflow where beta (x - peak) does not, and no sound kernel need survive that.
  [[nodiscard]] bool difference_overflows(std::size_t i) const {
    return !x_.quantized() && peak_ - x_.real(i) > model_.largest && -z(i) <= model_.largest;
  }

  [[nodiscard]] double drift(std::size_t i) const {
    if (beta_is_subnormal() && !x_.quantized()) return std::expm1(-z(i));  // A flushed beta makes z 0.
    if (!x_.quantized() || x_.real(i) == peak_) return 0;
    return beta_ * model_.rounding * (std::abs(x_.real(i)) + std::abs(peak_));
  }

  Input x_;
  const ErrorModel& model_;
  double beta_;
  double peak_ = -std::numeric_limits<double>::infinity();
  double mean_drift_ = 0;
  double total_approximation_ = 0;  ///< Relative.
  bool finite_ = true;
  bool constant_ = true;
  bool loses_weight_ = false;
};

void real_softmax(const Job& job, const Softmax& op) {
  const ErrorModel& model = job.model();
  for_each_line(job, op, [&](const Line& line, Emitter& out) {
    const Logits logits(job, line, op.beta);
    line.for_each([&](std::size_t i) {
      const double z = logits.z(i);
      const double p = std::exp(z) / logits.total;
      const double relative = model.sum(line.length) + 4 * model.rounding * std::abs(z) + logits.input_error(i);
      if (logits.judged(i) || (p == 0 && model.judges_special() && logits.line_judged())) {
        out.real(i, p, p >= 0 ? (p > 0 ? p * relative : 0) + logits.approximation_error(p) : 0);
      } else {
        out.unjudged(i, p);
      }
    });
  });
}

void fixed_point_softmax(const Job& job, const Softmax& op) {
  const Input x = job.input(0);
  const double gain = double{op.beta} * job.problem().inputs[0].qinfo.scale;
  const ScaledFactor factor = split_factor(std::clamp(gain * 0x1p26, 1.0, 0x1p31 - 1));
  const Wide reach = 31 * power_of_two(26) / power_of_two(factor.exponent);
  std::array<Wide, 256> exp_at_distance{};
  for (int distance = 0; distance < 256 && distance <= reach; ++distance) {
    exp_at_distance.at(static_cast<std::size_t>(distance)) =
        exp_q5(high_product(-distance * power_of_two(factor.exponent), factor.multiplier));
  }
  const std::int64_t lowest = code_range(job.problem().output.dtype).lowest;

  for_each_line(job, op, [&](const Line& line, Emitter& out) {
    std::int64_t peak = lowest;
    line.for_each([&](std::size_t i) { peak = std::max(peak, x.code(i)); });
    const auto e = [&](std::size_t i) { return exp_at_distance.at(static_cast<std::size_t>(peak - x.code(i))); };
    Wide sum = 0;
    line.for_each([&](std::size_t i) { sum += rounded_quotient(e(i), 12); });
    const int log2_sum = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(sum))) - 1;
    const Wide reciprocal = reciprocal_of_one_plus(sum * power_of_two(31) / power_of_two(log2_sum) - power_of_two(31));
    line.for_each([&](std::size_t i) {
      const Wide steps = rounded_quotient(high_product(reciprocal, e(i)), log2_sum - 19 + 23);
      out.code(i, lowest + static_cast<std::int64_t>(steps));
    });
  });
}

}  // namespace

void softmax(const Job& job) {
  const auto op = job.problem().operation.as<Softmax>();
  if (op.math == SoftmaxMath::fixed_point) {
    fixed_point_softmax(job, op);
  } else {
    real_softmax(job, op);
  }
}

void log_softmax(const Job& job) {
  const auto op = job.problem().operation.as<LogSoftmax>();
  for_each_line(job, op, [&](const Line& line, Emitter& out) {
    const Logits logits(job, line, op.beta);
    const double log_total = std::log(logits.total);
    line.for_each([&](std::size_t i) {
      const double r = logits.z(i) - log_total;
      if (logits.judged(i)) {
        out.real(i, r,
                 job.model().sum(line.length) * std::max(1.0, std::abs(r)) + logits.input_error(i) +
                     logits.log_approximation_error());
      } else {
        out.unjudged(i, r);
      }
    });
  });
}

}  // namespace opsweep::reference
