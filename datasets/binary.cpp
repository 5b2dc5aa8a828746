#include "datasets/core/recipe.h"

namespace opsweep::datasets {
namespace {

/// other_shape and other_qinfo then change the second.
std::vector<TensorInfo> two_alike(const Params& params) { return {main_tensor(params), main_tensor(params)}; }

void fill_both(const Params& /*params*/, Fill fill, std::vector<HostTensor>& inputs) {
  fill_tensor(inputs[0], fill);
  fill_tensor(inputs[1], fill.stream(1));
}

}  // namespace

Recipe binary() { return {.inputs = two_alike, .fill = fill_both}; }

}  // namespace opsweep::datasets
