// reduce with one work-item for each output. It takes any problem and needs no barrier, which makes it the default on a
// CPU. reduce_groups.cl has the kernels for GPUs. Build options: those of reduce_forms.cl.
#include "reduce_forms.cl"

// So many elements are summed plainly between two compensated additions, which cost more.
#define CHUNK_LENGTH 16

// Adjacent lines start `line_step` apart, and a line's elements are `stride` apart.
kernel void output_per_item(INPUT(x), OUTPUT(y), ReduceTask t, uint line_step, uint stride) {
  OPEN(x);
  OPEN(y);
  const uint output = get_global_id(0);
  if (output >= t.outputs) return;
  const uint start = line_start(t, output, line_step);
  Accumulator total = empty_accumulator();
  for (uint matrix = 0; matrix < t.matrices; ++matrix) {
    const uint first = start + offset_of(t.reduced, matrix);
    for (uint i = 0; i < t.length; i += CHUNK_LENGTH) {
      Accumulator chunk = empty_accumulator();
      for (uint j = i; j < min(i + CHUNK_LENGTH, t.length); ++j) {
        chunk = accumulate(chunk, load_aligned(x, TYPE, 1, first + j * stride), 0, j, t);
      }
      total = merge_compensated(total, chunk);
    }
  }
  store_bits(y, OUT_TYPE, output, finish(total, t));
}
