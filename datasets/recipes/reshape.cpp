#include "harness/cases/recipe.h"

namespace opsweep::datasets {
namespace {

void fill_bits(const Params& /*params*/, Fill fill, std::vector<HostTensor>& inputs) {
  if (fill.name != "bits") {
    fill_tensor(inputs[0], fill);
    return;
  }
  // Random bytes. Every fourth word gets an exponent of all ones: a NaN with a payload, which arithmetic would change.
  constexpr std::array<std::uint64_t, 4> exponent{0, 0, 0x80, 0x7F};
  const std::span<std::byte> bytes = inputs[0].bytes();
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = static_cast<std::byte>(fill.random.bits(i) | (i / 4 % 4 == 0 ? exponent.at(i % 4) : 0));
  }
}

Recipe reshape() { return {.fills = {"bits"}, .fill = fill_bits}; }

const Registration for_reshape("reshape", reshape);

}  // namespace
}  // namespace opsweep::datasets
