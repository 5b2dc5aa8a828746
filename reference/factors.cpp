#include "reference/factors.h"

#include "reference/float_format.h"

namespace opsweep::reference {
namespace {

using Operands = Arithmetic::Operands;

/// Calls `round(k)`, which gives the nearest value and the reach, for each value that is finite and not 0.
template <class Round>
Factors rounded_factors(std::span<const float> values, Round round) {
  Factors factors(values);
  factors.nearest.assign(values.begin(), values.end());
  factors.reach.resize(values.size());
  for (std::size_t k = 0; k < values.size(); ++k) {
    if (values[k] == 0 || !std::isfinite(values[k])) continue;
    const auto [nearest, reach] = round(k);
    if (std::isfinite(reach)) factors.nearest[k] = static_cast<float>(nearest);
    factors.reach[k] = reach;
  }
  return factors;
}

Factors as_narrow_floats(std::span<const float> values, Operands operands) {
  const bool tf32 = operands == Operands::tf32;
  const FloatFormat& format = tf32 ? tf32_format : operands == Operands::f16 ? f16_format : bf16_format;
  return rounded_factors(values, [&](std::size_t k) -> std::pair<double, double> {
    const double x = values[k];
    if (std::abs(x) > format.highest) return {x, HUGE_VAL};
    if (std::abs(x) < f32_format.smallest_normal) return {0, std::abs(x)};
    // A tensor core that is given float32 bits cuts them off, and so may be a whole ulp out.
    const double nearest = format.nearest(x);
    return {nearest, nearest == x ? 0 : format.half_ulp(x) * (tf32 ? 2 : 1)};
  });
}

/// A `block` of 0 stands for any quantization by the row or the tensor, symmetric or not.
Factors as_int8(std::span<const float> values, std::size_t block, const Spread& tensor) {
  const std::size_t length = block == 0 ? values.size() : std::min(block, values.size());
  std::vector<Spread> blocks((values.size() + length - 1) / length);
  for (std::size_t k = 0; k < values.size(); ++k) blocks[k / length].add(values[k]);

  return rounded_factors(values, [&](std::size_t k) -> std::pair<double, double> {
    const double x = values[k];
    const double step = (block == 0 ? tensor : blocks[k / length]).largest / 127;
    if (step > f16_format.highest) return {x, HUGE_VAL};
    const double nearest = std::rint(x / step) * step;
    const bool normal = step >= f16_format.smallest_normal;
    if (block != 0 && normal && quantum_of(step) == step && nearest == x) return {x, 0};
    // The scale may be stored as an f16. An only value gets the last code, however the scale is chosen.
    const double to_code = tensor.one_level ? 0 : step / 2;
    const double scale_error = f16_format.rounding * std::max(1.0, f16_format.smallest_normal / step);
    return {nearest, to_code + scale_error * (std::abs(x) + to_code)};
  });
}

}  // namespace

Factors::Factors(std::span<const float> given) : values(given) {
  for (const float x : values) {
    if (std::isfinite(x)) {
      quantum = std::min(quantum, quantum_of(x));
    } else {
      finite = false;
    }
  }
}

void Spread::add(double x) {
  largest = std::max(largest, std::isnan(x) ? HUGE_VAL : std::abs(x));
  if (level == 0) level = x;
  one_level = one_level && (x == 0 || x == level);
}

Factors weights_as_declared(std::span<const float> values, const Arithmetic& arithmetic) {
  const bool kept = arithmetic.operands == Operands::exact || arithmetic.operands == Operands::int8;
  return kept ? Factors(values) : as_narrow_floats(values, arithmetic.operands);
}

Factors activations_as_declared(std::span<const float> values, const Arithmetic& arithmetic, const Spread& tensor,
                                bool in_memory_order) {
  if (arithmetic.operands != Operands::int8) return weights_as_declared(values, arithmetic);
  return as_int8(values, in_memory_order ? arithmetic.int8_block : 0, tensor);
}

double operand_rounding(const Arithmetic& arithmetic) {
  switch (arithmetic.operands) {
    case Operands::exact: return 0;
    case Operands::tf32: return 2 * tf32_format.rounding;
    case Operands::bf16: return bf16_format.rounding;
    default: return f16_format.rounding;
  }
}

}  // namespace opsweep::reference
