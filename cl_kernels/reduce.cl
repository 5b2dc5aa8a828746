// The reduce kernels that need no barrier. Options: those of reduce_forms.cl.
#include "reduce_forms.cl"

// Neighbouring lines start `line_step` apart, and a line's elements lie `stride` apart.
kernel void output_per_item(INPUT(x), OUTPUT(y), Task t, uint line_step, uint stride) {
  OPEN(x);
  OPEN(y);
  const uint output = get_global_id(0);
  if (output >= t.outputs) return;
  const uint start = line_start(t, output, line_step);
  Partial total = no_elements();
  for (uint matrix = 0; matrix < t.matrices; ++matrix) {
    const uint first = start + offset_of(t.reduced, matrix);
    for (uint i = 0; i < t.length; i += 16) {
      Partial run = no_elements();
      for (uint j = i; j < min(i + 16, t.length); ++j) run = join(run, load_element(x, first + j * stride, j, t));
      total = accumulate(total, run);
    }
  }
  store_bits(y, OUT_TYPE, output, result_bits(total, t));
}
