#include "reference/attention_row.h"

namespace opsweep::reference {

AttentionRow::AttentionRow(const Attention& op, const CacheHead& cache, const FloatFormat& narrowest,
                           const ErrorModel& model)
    : op_(op),
      cache_(cache),
      model_(model),
      in_float32_(model),
      scale_(op.scale != 0 ? op.scale : 1 / std::sqrt(static_cast<double>(cache.depth))),
      results_(cache.value_depth) {
  const Arithmetic& arithmetic = model.arithmetic;
  in_float32_.arithmetic.sums = Arithmetic::Sums::f32;
  const double of_operands = arithmetic.operands == Arithmetic::Operands::int8 ? 0 : operand_rounding(arithmetic);
  const double of_steps = step_format(arithmetic).rounding;
  narrow_ = narrowest.rounding > f32_format.rounding || of_operands > 0;
  weight_rounding_ = model.widening * (std::max({narrowest.rounding, of_operands, of_steps}) + of_operands);
  // Below f16's normal range, a weight's rounding stops shrinking with it.
  const bool in_f16 = narrowest.highest == f16_format.highest || arithmetic.operands == Arithmetic::Operands::f16 ||
                      arithmetic.steps == Arithmetic::Steps::f16 || model.in_half();
  smallest_weight_error_ = in_f16 ? model.widening * f16_format.half_ulp(0) : model.floor;
}

void AttentionRow::start(std::span<const float> query) {
  query_ = weights_as_declared(query, model_.arithmetic);
  logits_.clear();
}

Bounded AttentionRow::dot_with(std::size_t key) const {
  const float* q = query_.values.data();
  const float* k = &cache_.keys[key * cache_.depth];
  double value = 0;
  double magnitude = 0;
#pragma omp simd reduction(+ : value, magnitude)
  for (std::size_t d = 0; d < cache_.depth; ++d) {
    const double term = double{q[d]} * k[d];
    value += term;
    magnitude += std::abs(term);
  }
  if (!(magnitude <= model_.largest)) return {value, HUGE_VAL};
  // Never exact, since a kernel may scale the query first, which also takes two roundings.
  const Terms terms{value, magnitude, magnitude * magnitude, static_cast<double>(cache_.depth)};
  double error = accumulator_error(terms, terms.lean(), in_float32_) + 2 * model_.rounding * magnitude;
  if (narrow_) error += truncation_error(terms.count, value, model_);
  if (!query_.reach.empty()) error += bounded_dot(query_, cache_.key_factors[key], 0, {}, in_float32_).error;
  return {value, after_a_step(value, error, model_)};
}

void AttentionRow::see(std::size_t key, double mask) {
  const Bounded dot = dot_with(key);
  double s = scale_ * dot.value;
  double error = after_a_step(s, std::abs(scale_) * dot.error, model_);
  if (op_.softcap > 0) {
    const double cap = op_.softcap;
    const double nearest_to_zero = std::tanh(std::max(std::abs(s) - error, 0.0) / cap);
    error *= 1 - nearest_to_zero * nearest_to_zero;
    s = cap * std::tanh(s / cap);
    // A tanh that is made from exp has an absolute error.
    error += model_.formula * std::abs(s) + cap * (4 * model_.rounding + model_.approximation(std::abs(s) / cap));
    error = after_a_step(s, error, model_);
  }
  // The scale, the mask and a change of base each round once.
  error += 4 * model_.rounding * (std::abs(s) + std::abs(mask));
  logits_.push_back({key, {s + mask, mask != 0 ? after_a_step(s + mask, error, model_) : error}});
}

void AttentionRow::weigh_values() {
  const std::size_t width = cache_.value_depth;
  for (std::vector<double>* sum : {&sums_.value, &sums_.magnitude, &sums_.squares, &sums_.drift}) sum->assign(width, 0);
  double peak = -HUGE_VAL;
  for (const Logit& logit : logits_) peak = std::max(peak, logit.bounded.value);
  Terms total;
  double total_drift = 0;
  weights_.clear();
  for (const auto& [key, logit] : logits_) {
    const double z = logit.value - peak;
    const double w = weights_.emplace_back(std::exp(z));
    const double reach = logit.error + model_.formula - 4 * model_.rounding * z;
    const double drift = std::exp(z + reach) - w + model_.approximation(w) + std::min(w, smallest_weight_error_);
    total.add(w);
    total_drift += drift;
    const float* v = &cache_.values[key * width];
    double* value = sums_.value.data();
    double* magnitude = sums_.magnitude.data();
    double* squares = sums_.squares.data();
    double* drifts = sums_.drift.data();
#pragma omp simd
    for (std::size_t d = 0; d < width; ++d) {
      const double term = w * v[d];
      value[d] += term;
      magnitude[d] += std::abs(term);
      squares[d] += term * term;
      drifts[d] += drift * std::abs(v[d]);
    }
  }
  const double of_sum = adds_exactly(total, in_float32_) ? 0 : accumulator_error(total, weights_, in_float32_);
  total_ = {total.value, total_drift + of_sum};
}

Bounded AttentionRow::result(std::size_t column) {
  const auto count = static_cast<double>(logits_.size());
  const Terms terms{sums_.value[column], sums_.magnitude[column], sums_.squares[column], count};
  const double r = terms.value / total_.value;
  // A NaN in the query, or in a key or value that it sees, reaches every sound kernel's result.
  if (std::isnan(r)) {
    const bool has_nan = std::ranges::any_of(logits_, [&](const Logit& logit) {
      return has_nan_input(logit.key) || std::isnan(cache_.values[logit.key * cache_.value_depth + column]);
    });
    return {r, has_nan && model_.judges_special() ? 0 : HUGE_VAL};
  }
  if (!cache_.finite || !(total_.error < total_.value / 2)) return {r, HUGE_VAL};

  column_.clear();
  for (std::size_t j = 0; terms.lean() && j < logits_.size(); ++j)
    column_.push_back(weights_[j] * cache_.values[logits_[j].key * cache_.value_depth + column]);
  double error = sums_.drift[column] + accumulator_error(terms, column_, model_) + model_.floor * count;
  if (narrow_) error += truncation_error(count, terms.value, model_);
  error += weight_rounding_ * std::min(terms.magnitude, 4 * std::sqrt(terms.squares) + std::abs(terms.value));
  if (!(terms.magnitude + error <= model_.largest)) return {r, HUGE_VAL};
  error = (error + std::abs(r) * total_.error) / (total_.value - total_.error);
  return {r, error + 5 * model_.rounding * std::abs(r)};
}

bool AttentionRow::has_nan_input(std::size_t key) const {
  const auto is_nan = [](float x) { return std::isnan(x); };
  return std::ranges::any_of(query_.values, is_nan) || std::ranges::any_of(cache_.key_factors[key].values, is_nan);
}

std::span<const Bounded> AttentionRow::finish() {
  if (logits_.empty()) {
    // A kernel that multiplies by weights of 0 turns anything that is not finite into NaN.
    std::ranges::fill(results_, Bounded{0, cache_.finite && query_.finite && model_.judges_special() ? 0 : HUGE_VAL});
    return results_;
  }
  weigh_values();
  for (std::size_t column = 0; column < results_.size(); ++column) results_[column] = result(column);
  return results_;
}

}  // namespace opsweep::reference
