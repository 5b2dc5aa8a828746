#include <opsweep/ops/cast.h>

#include "harness/cases/recipe.h"

namespace opsweep::datasets {
namespace {

/// The points halfway between two values of the output's type, and the inputs on each side of them, over all its
/// exponents and one beyond. Rounding twice, or by truncating, shows here.
void fill_halfway(HostTensor& input, const TypeTraits& to, const Fill& fill) {
  const double input_step = std::ldexp(1, 1 - traits_of(input.info().dtype).precision);
  generate(input, fill.threads, [&](std::size_t i) {
    const std::int64_t steps = std::int64_t{1} << static_cast<unsigned>(to.precision);
    const auto exponent = static_cast<int>(fill.random.integer(3 * i, to.min_exponent - 1, to.max_exponent + 1));
    // The last steps of a binade are where a carry, or an overflow, comes.
    const std::int64_t first = i % 4 == 0 ? steps - 3 : exponent < to.min_exponent ? 0 : steps / 2;
    const double halfway = static_cast<double>(fill.random.integer(3 * i + 1, first, steps - 1)) + 0.5;
    const double value = std::ldexp(halfway, std::max(exponent, to.min_exponent) + 1 - to.precision);
    const double nudge =
        std::ldexp(input_step, std::ilogb(value)) * static_cast<double>(fill.random.integer(3 * i + 2, -1, 1));
    return (value + nudge) * (fill.random.bits(3 * i) % 2 == 0 ? 1 : -1);
  });
}

void fill_for_cast(const Params& params, Fill fill, std::vector<HostTensor>& inputs) {
  if (fill.name == "halves") {
    fill_halfway(inputs[0], traits_of(from_params<Cast>(params).out_dtype.value_or(DataType::f32)), fill);
  } else {
    fill.name == "bits" ? fill_bits(inputs[0], fill.random) : fill_tensor(inputs[0], fill);
  }
}

Recipe cast() { return {.fills = {"bits", "halves"}, .fill = fill_for_cast}; }

const Registration for_cast("cast", cast);

}  // namespace
}  // namespace opsweep::datasets
