#include "reference/dot.h"

namespace opsweep::reference {
namespace {

double term_at(const Factors& x, const Factors& w, std::size_t k) {
  return x.values[k] * (w.unrounded.empty() ? double{w.values[k]} : w.unrounded[k]);
}

Terms terms_of_scaled_weights(const Factors& x, const Factors& w) {
  const float* a = x.values.data();
  const double* b = w.unrounded.data();
  const double* sizes = w.sizes.data();
  double value = 0;
  double magnitude = 0;
  double squares = 0;
  double count = 0;
#pragma omp simd reduction(+ : value, magnitude, squares, count)
  for (std::size_t k = 0; k < x.values.size(); ++k) {
    const double size = std::abs(a[k]) * sizes[k];
    value += a[k] * b[k];
    magnitude += size;
    squares += size * size;
    count += size != 0 ? 1 : 0;
  }
  return {value, magnitude, squares, count, x.quantum * w.quantum};
}

Terms terms_of(const Factors& x, const Factors& w, const ErrorModel& model) {
  const std::size_t depth = x.values.size();
  if (!w.sizes.empty()) return terms_of_scaled_weights(x, w);
  if (!x.finite || !w.finite || model.arithmetic.sums == Arithmetic::Sums::f16) {
    Terms terms;
    for (std::size_t k = 0; k < depth; ++k) terms.add(term_at(x, w, k));
    return terms;
  }
  // The same in vector code, since the reference spends its time here. Only an f16 accumulator needs the squares.
  const float* a = x.values.data();
  const float* b = w.values.data();
  double value = 0;
  double magnitude = 0;
  std::uint32_t zeros = 0;
#pragma omp simd reduction(+ : value, magnitude, zeros)
  for (std::size_t k = 0; k < depth; ++k) {
    const double term = double{a[k]} * b[k];
    value += term;
    magnitude += std::abs(term);
    zeros += static_cast<std::uint32_t>(a[k] == 0) | static_cast<std::uint32_t>(b[k] == 0);
  }
  return {value, magnitude, magnitude * magnitude, static_cast<double>(depth - zeros), x.quantum * w.quantum};
}

bool roundings_are_alike(const Factors& x, const Factors& w, const Terms& terms, const ErrorModel& model) {
  if (!terms.lean()) return false;
  Drift drift(terms, model);
  for (std::size_t k = 0; k < x.values.size(); ++k) drift.add(term_at(x, w, k));
  return drift.roundings_are_alike();
}

/// Equal activations get equal errors, which do not cancel against weights that lean to one sign. That shows where the
/// activations take few values, and the quantizer may be asymmetric, so that Factors::nearest does not foretell it.
double error_of_equal_activations(const Factors& x, const Factors& w, const Spread& activations,
                                  const Arithmetic& arithmetic) {
  constexpr double few_values = 1024;
  const bool any_quantizer = arithmetic.operands == Arithmetic::Operands::int8 && arithmetic.int8_block == 0;
  if (!any_quantizer || activations.largest > few_values * x.quantum) return 0;
  double common = 0;
  for (std::size_t k = 0; k < x.values.size(); ++k) common += x.reach[k] * w.values[k];
  return std::abs(common);
}

/// What rounding the factors adds. `exact` is x . w.
double operand_error(const Factors& x, const Factors& w, double exact, const Spread& activations,
                     const Arithmetic& arithmetic) {
  if (x.reach.empty()) return 0;
  const bool weights_move = !w.reach.empty();
  double nearest = 0;
  double worst = 0;
  double squares = 0;
  for (std::size_t k = 0; k < x.values.size(); ++k) {
    const double w_reach = weights_move ? w.reach[k] : 0;
    const double w_size = w.sizes.empty() ? std::abs(w.values[k]) : w.sizes[k];
    const double reach = x.reach[k] * (w_size + w_reach) + std::abs(x.values[k]) * w_reach;
    nearest += double{x.nearest[k]} * (weights_move ? w.nearest[k] : w.values[k]);
    worst += reach;
    squares += reach * reach;
  }
  if (!std::isfinite(worst)) return HUGE_VAL;
  // Another sound rounding differs from that to nearest at random, and by a common factor where it leans.
  const double likely =
      std::abs(nearest - exact) + 4 * std::sqrt(squares) + 2 * operand_rounding(arithmetic) * std::abs(exact);
  return std::min(worst, likely + error_of_equal_activations(x, w, activations, arithmetic));
}

/// A transform mixes each activation with its neighbours, so its errors are relative to the largest of them, also
/// where a result's own terms are small.
double transform_error(const Factors& w, const Spread& activations, const ErrorModel& model) {
  Terms weights;
  for (const float weight : w.values) weights.add(weight);
  const double size = activations.largest * std::sqrt(weights.squares);
  // The transformed values are some hundred times larger, and must not overflow.
  if (!(1024 * activations.largest * std::max(weights.magnitude, 1.0) <= model.largest)) return HUGE_VAL;
  constexpr double magnification = 16;
  const double rounding = (8 + 4 * std::sqrt(weights.count)) * model.rounding;
  return magnification * (rounding + model.widening * operand_rounding(model.arithmetic)) * size;
}

/// Whether all sound kernels give this NaN or infinity. Finite terms that overflow could turn an infinity into a NaN,
/// and so could a factor that a narrow range makes 0.
bool special_value_is_defined(const Terms& terms, const ErrorModel& model) {
  using enum Arithmetic::Operands;
  const Arithmetic& arithmetic = model.arithmetic;
  const bool same_range = arithmetic.operands != f16 && arithmetic.operands != int8;
  return model.judges_special() && same_range && arithmetic.sums == Arithmetic::Sums::f32 &&
         (std::isnan(terms.value) || terms.magnitude <= model.largest / 2);
}

}  // namespace

Bounded bounded_dot(const Factors& x, const Factors& w, double bias, const Spread& activations,
                    const ErrorModel& model) {
  const Arithmetic& arithmetic = model.arithmetic;
  Terms terms = terms_of(x, w, model);
  const double product = terms.value;
  terms.add(bias);
  if (!std::isfinite(terms.value)) return {terms.value, special_value_is_defined(terms, model) ? 0 : HUGE_VAL};

  double error = model.widening * operand_error(x, w, product, activations, arithmetic);
  // Where the factors move, their error is far above that of a float32 accumulator on terms that were exact.
  if (!adds_exactly(terms, model) || (error > 0 && arithmetic.sums != Arithmetic::Sums::f32)) {
    error += accumulator_error(terms, roundings_are_alike(x, w, terms, model), model);
    if (!w.reach.empty() || x.narrow) error += truncation_error(terms.count, product, model);
  }
  if (arithmetic.sums == Arithmetic::Sums::transformed) error += transform_error(w, activations, model);
  if (bias != 0) error = after_a_step(product, error, model);
  error = after_a_step(terms.value, error, model);
  return {terms.value, terms.magnitude + error <= model.largest ? error : HUGE_VAL};
}

}  // namespace opsweep::reference
