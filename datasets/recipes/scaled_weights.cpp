#include "scaled_weights.h"

namespace opsweep::datasets {
namespace {

bool has_whole_values(const Fill& fill) { return fill.name == "integers" || fill.name == "signs"; }

/// `most_steps` is how far a code can be from its offset.
void fill_scales(HostTensor& scales, double most_steps, const Fill& fill) {
  const Random random = fill.stream(1).random;
  const double usual = (fill.range ? fill.range->high : 4) / most_steps;
  generate(scales, fill.threads, [&](std::size_t i) {
    if (has_whole_values(fill)) return fill.name == "signs" || random.bits(i) % 2 == 0 ? 1.0 : 2.0;
    const double sign = fill.name != "positive" && random.bits(i) % 8 == 0 ? -1 : 1;
    return std::ldexp(sign * usual * random.real(i, 0.25, 1),
                      fill.name == "wide" ? static_cast<int>(random.stream(1).integer(i, -14, 4)) : 0);
  });
}

/// The padding of each row gets codes like any others, so that a kernel which counts it shows.
void fill_groups(const Fill& fill, std::size_t group, HostTensor& codes, HostTensor* offsets) {
  const Random random = fill.stream(2).random;
  const bool near_offset = has_whole_values(fill);
  if (offsets != nullptr) {
    generate(*offsets, fill.threads, [&](std::size_t i) {
      return static_cast<double>(near_offset ? random.integer(i, 3, 12)
                                             : random.integer(i, 0, fill.name == "positive" ? 8 : 15));
    });
  }
  const std::int64_t most = fill.name == "signs" ? 1 : 3;
  generate(codes, fill.threads, [&](std::size_t i) {
    if (!near_offset) return static_cast<double>(fill.random.integer(i, fill.name == "positive" ? 12 : 0, 15));
    const std::int64_t drawn = fill.random.integer(i, -most, most - 1);
    return (offsets != nullptr ? offsets->get(i / group) : 8) + static_cast<double>(drawn < 0 ? drawn : drawn + 1);
  });
}

}  // namespace

void fill_scaled_weights(const Params& params, const Fill& fill, std::vector<HostTensor>& inputs) {
  HostTensor& weights = inputs[1];
  const std::size_t scales = params.get_or("bias", false) ? 3 : 2;
  if (is_block_format(weights.info().dtype)) {
    fill_tensor(weights, fill);
  } else if (weights.info().dtype == DataType::uint4) {
    fill_scales(inputs[scales], 8, fill);
    fill_groups(fill, static_cast<std::size_t>(params.get<std::int64_t>("group")), weights,
                params.get_or("weight_offsets", false) ? &inputs.back() : nullptr);
  } else {
    fill_scales(inputs[scales], 128, fill);
    fill_tensor(weights,
                {.name = fill.name == "wide" ? "uniform" : fill.name, .random = fill.random, .threads = fill.threads});
  }
}

}  // namespace opsweep::datasets
