#include "reference/emitter.h"

namespace opsweep::reference {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Half the gap between the floats of this type that lie around `value`.
double half_ulp(const TypeTraits& type, double value) {
  constexpr std::uint64_t exponent_bits = 0x7FFULL << 52U;
  const double in_range = std::clamp(std::abs(value), detail::power_of_two(type.min_exponent), type.highest);
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(in_range) & exponent_bits) *
         detail::power_of_two(-type.precision);
}

/// The integer type that holds a float's bits.
DataType bits_of(DataType type) {
  for (const DataType candidate : all_data_types) {
    if (!is_float(candidate) && size_of(candidate) == size_of(type)) return candidate;
  }
  throw Unsupported("no integer type has the size of " + std::string(name_of(type)));
}

}  // namespace

Emitter::Emitter(const TensorInfo& output, const ErrorModel& model, const Consumer& consume)
    : type_(output.dtype),
      read_as_(output.dtype),
      qinfo_(is_quantized(output.dtype) ? output.qinfo : Quantization{}),
      range_(code_range(output.dtype)),
      model_(model),
      consume_(consume) {
  block_.reserve(std::min(block_size, output.elements()));
}

void Emitter::real(std::size_t index, double value, double bound) {
  if (is_float(type_)) {
    real_as_float(index, value, bound);
  } else {
    push(as_code(index, value, bound));
  }
}

void Emitter::real_as_float(std::size_t index, double value, double bound) {
  const TypeTraits& traits = traits_of(type_);
  const double overflow = traits.highest + half_ulp(traits, traits.highest);
  if (!std::isfinite(value)) {
    push(index, value, 0);
  } else if (std::abs(value) - bound >= overflow) {
    push(index, std::copysign(infinity, value), 0);
  } else {
    // The bound of float32 arithmetic has its last rounding in it already.
    const bool narrower = traits.precision < traits_of(DataType::f32).precision;
    const double storing = narrower ? model_.widening * half_ulp(traits, value) : 0;
    push(index, value, bound + storing + model_.floor);
  }
}

Expected Emitter::as_code(std::size_t index, double value, double bound) const {
  const double steps = std::isnan(value) ? 0 : value / qinfo_.scale;
  const double unrounded = steps + qinfo_.offset;
  // A reciprocal of the scale, a product and the sum with the offset each round once.
  const double scalings = 4 * model_.rounding * (std::abs(steps) + std::abs(qinfo_.offset));
  const double slack = std::isfinite(value / qinfo_.scale) ? bound / qinfo_.scale + scalings : 0;
  // Slack that lies beyond the codes' range is lost in saturation, and so is not granted.
  const double centre = saturate(unrounded);
  const double reach = std::max(centre - saturate(unrounded - slack), saturate(unrounded + slack) - centre);
  return {index, centre, 0.5 + reach + model_.extra_steps};
}

void Emitter::scaled_code(std::size_t index, std::int64_t code, double value, double bound) {
  if (model_.arithmetic.rounding == Arithmetic::Rounding::specified) {
    this->code(index, code);
    return;
  }
  Expected nearest = as_code(index, value, bound);
  const double to_specified = std::abs(saturate(static_cast<double>(code)) - nearest.value);
  nearest.bound = std::max(nearest.bound, to_specified + model_.extra_steps);
  push(nearest);
}

void Emitter::exact(std::size_t index, double value) {
  if (!is_float(type_)) {
    push(as_code(index, value, 0));
    return;
  }
  const double stored = rounded_to(type_, value);
  push(index, stored, std::abs(stored) < model_.floor ? model_.floor : 0);
}

void Emitter::same_bits(std::size_t index, const void* data, std::size_t source, bool judged) {
  if (is_float(read_as_)) read_as_ = bits_of(type_);
  push(index, load_element(read_as_, data, source), judged ? 0 : infinity);
}

void Emitter::rounded_bits(std::size_t index, double value, bool judged) {
  if (!also_right) {
    also_right = [type = type_, bits_type = bits_of(type_)](const Expected& element, double got_bits) {
      const auto value_of = [&](double bits) {
        std::uint32_t stored = 0;
        store_element(bits_type, &stored, 0, bits);
        return load_element(type, &stored, 0);
      };
      const double wanted = value_of(element.value);
      const double got = value_of(got_bits);
      return std::isnan(wanted) ? std::isnan(got) : wanted != 0 && std::abs(wanted) < 0x1p-126 && got == 0;
    };
  }
  std::uint32_t stored = 0;
  store_element(type_, &stored, 0, value);
  same_bits(index, &stored, 0, judged);
}

void Emitter::unjudged(std::size_t index, double value) {
  if (!is_float(type_)) value = saturate((std::isnan(value) ? 0 : value / qinfo_.scale) + qinfo_.offset);
  push(index, value, infinity);
}

void Emitter::flush() {
  if (!block_.empty()) consume_({read_as_, block_, also_right});
  block_.clear();
}

}  // namespace opsweep::reference
