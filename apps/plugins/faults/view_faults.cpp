// Faults that show only on tensors with strides, or on weights that change from call to call.
#include <opsweep/element.h>

#include <cmath>

#include "faults/scene.h"

namespace opsweep::plugins {
namespace {

/// As a vector kernel does that rounds each row up, since there is room after it.
void write_past_a_row(Scene& s) {
  const opsweep_tensor& output = s.problem.output;
  const int rank = output.rank;
  Scene::only_if(rank >= 2 && output.shape[rank - 2] > 1 && output.strides[rank - 1] == 1 &&
                 output.strides[rank - 2] > output.shape[rank - 1]);
  store_element(s.right.info.dtype, s.call.output.data, s.right.row_length(), 0);
}

/// Packs the weights in the first call, though they were not given as constants.
void keep_the_first_weights(Scene& s) {
  static Operand first;
  if (s.run == 0) first = s.inputs[1];
  Scene::only_if(first.info == s.inputs[1].info);
  s.inputs[1] = first;
  s.recompute();
}

}  // namespace

std::vector<Fault> view_faults() {
  return {
      {"softmax", "view.strides_ignored", [](Scene& s) { s.ignore_strides(0); }},
      {"attention", "view.strides_of_the_cache_ignored", [](Scene& s) { s.ignore_strides(1); }},
      {"binary", "view.strides_of_the_second_operand_ignored", [](Scene& s) { s.ignore_strides(1); }},
      {"rms_norm", "view.write_into_a_gap", write_past_a_row},
      {"matmul", "state.computed_weights_packed_once", keep_the_first_weights},
  };
}

}  // namespace opsweep::plugins
