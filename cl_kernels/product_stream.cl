// The main loop of product_tiled.cl for large products on tensor cores, which are so fast that the general loop cannot
// feed them. That loop is its portable twin. It is for a plain matrix of whole packets, with weights that have no
// offset.
//
// The warps of a group stand side by side, so none shares its weights. Each loads them straight into registers, which
// leaves local memory, and its bandwidth, to the inputs. A step is two slices, with one barrier and no branch.
#pragma once

#include "copies.cl"
#include "product_fragments.cl"

// Steps whose inputs are in local memory.
#define INPUT_STEPS 3

// What a work-item loads: the same packet of each slice, in some rows, and four packets of weights.
typedef struct {
  global const uint4* rows[WINDOWS_PER_ITEM];
  uint packets_left;  // In those rows, from that packet on.
  global const uint4* weights;
  uint slices;
} Stream;

// Inputs past the depth are left as they are, since their weights are 0.
INLINE void load_step_inputs(Stream stream, uint step, local uint4* buffer) {
  UNROLL for (int s = 0; s < 2; ++s) {
    const uint packet = 8 * step + 4 * s;
    UNROLL for (int i = 0; i < WINDOWS_PER_ITEM; ++i) {
      begin_copy_if(packet < stream.packets_left, buffer + s * INPUT_PACKETS + i * ITEMS, stream.rows[i] + packet);
    }
  }
  commit_copies();
}

// Slices past the last read the last again, and are not multiplied.
INLINE void load_slice_weights(Stream stream, uint slice, uint4* weights) {
  global const uint4* from = stream.weights + min(slice, stream.slices - 1) * WEIGHT_PACKETS;
  UNROLL for (int i = 0; i < 4; ++i) weights[i] = from[WARP_SIZE * i];
}

// `slices` is even. `buffers` has room for INPUT_STEPS steps of inputs.
INLINE void add_stream(uint4* sums, Stream stream, local uint4* buffers) {
  const uint item = get_local_id(0);
  uint4 weights[2][4];
  UNROLL for (int i = 0; i < INPUT_STEPS - 1; ++i) load_step_inputs(stream, i, buffers + 2 * i * INPUT_PACKETS + item);
  UNROLL for (int s = 0; s < 2; ++s) load_slice_weights(stream, s, weights[s]);

  uint current = 0;
  uint vacant = 2 * (INPUT_STEPS - 1) * INPUT_PACKETS;
  NO_UNROLL for (uint step = 0; 2 * step < stream.slices; ++step) {
    WAIT_FOR_COPIES(INPUT_STEPS - 2);
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int s = 0; s < 2; ++s) {
      add_fragments(sums, buffers + current + s * INPUT_PACKETS + item % WARP_SIZE, weights[s]);
      load_slice_weights(stream, 2 * (step + 1) + s, weights[s]);
      if (s == 0) load_step_inputs(stream, step + INPUT_STEPS - 1, buffers + vacant + item);
    }
    vacant = current;
    current = current == 2 * (INPUT_STEPS - 1) * INPUT_PACKETS ? 0 : current + 2 * INPUT_PACKETS;
  }
}
