// transpose: a copy between two strided layouts. It also makes the dense copies of other operators' views.
// `CopyTask` in lib/ops/transpose.h says how the dimensions are ordered.
//
// Build options: TYPE, an integer type of the element's size; WIDTH, the elements in a packet or the side of a tile;
// TILED, which of the two kernels to build; SKEWED.
#include "divisor.cl"
#include "packets.cl"

#define MAX_RANK 8

// The places that work-items or work-groups take, innermost first, and how far apart they are in each tensor.
typedef struct {
  uint count, rank;
  struct {
    Divisor size;
    uint from, to;
  } dimensions[MAX_RANK];
} Grid;
CHECK_HOST_SIZE(Grid);

// The index in the input, and in the output.
INLINE uint2 locate(Grid grid, uint place) {
  uint2 indices = 0;
  UNROLL for (int d = 0; d < MAX_RANK; ++d) {
    if (d < grid.rank) {
      indices += modulo(place, grid.dimensions[d].size) * (uint2)(grid.dimensions[d].from, grid.dimensions[d].to);
      place = quotient(place, grid.dimensions[d].size);
    }
  }
  return indices;
}

#if !TILED

// A packet for each work-item. Unless WIDTH is 1, rows are contiguous on both sides, and are whole packets.
kernel void copy_packets(INPUT(x), OUTPUT(y), Grid grid) {
  OPEN(x);
  OPEN(y);
  if (get_global_id(0) >= grid.count) return;
  const uint2 at = locate(grid, get_global_id(0));
  store_packet(y, TYPE, WIDTH, at.y, 0, UINT_MAX, load_packet(x, TYPE, WIDTH, at.x, 0, UINT_MAX));
}

#else

// Memory is written in sectors of 32 bytes, and a sector that two work-groups share costs twice. So if SKEWED, each
// output row of a tile starts up to a sector early, and the tile has that many more rows of the input.
#define MARGIN (SKEWED ? 32 / SIZE_OF(TYPE) : 0)
// The elements that a work-item has in flight.
#define BATCH ((MARGIN + WIDTH) / 4)

// A square for each work-group, which passes through local memory so that both its reads and its writes coalesce.
// `sizes` are those of the first two dimensions. `strides` has the first's in the input, and the second's in the
// output.
kernel void copy_tiles(INPUT(x), OUTPUT(y), Grid grid, uint2 sizes, uint2 strides) {
  // The spare column avoids bank conflicts.
  local uint tile[MARGIN + WIDTH][WIDTH + 1];
  OPEN(x);
  OPEN(y);
  const uint2 at = locate(grid, get_group_id(0));
  // What the tensor has of the first dimension, counted from the tile's start.
  const int begin = -(int)modulo(get_group_id(0), grid.dimensions[0].size) * WIDTH;
  const int end = begin + sizes.x;
  const uint along_second =
      sizes.y - modulo(quotient(get_group_id(0), grid.dimensions[0].size), grid.dimensions[1].size) * WIDTH;
  // Places outside the tensor read its edge again, since a branch would keep the loads from overlapping.
  for (int first = get_local_id(0); first < 4 * WIDTH; first += get_local_size(0)) {
    const uint column = min((uint)first % WIDTH, along_second - 1);
    uint bits[BATCH];
    UNROLL for (int i = 0; i < BATCH; ++i) bits[i] =
        load_bits(x, TYPE, at.x + clamp(first / WIDTH + 4 * i - MARGIN, begin, end - 1) * strides.x + column);
    UNROLL for (int i = 0; i < BATCH; ++i) tile[first / WIDTH + 4 * i][first % WIDTH] = bits[i];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint first = get_local_id(0); first < 4 * WIDTH; first += get_local_size(0)) {
    UNROLL for (int i = 0; i < WIDTH / 4; ++i) {
      const uint row = first / WIDTH + 4 * i;
      const uint start = at.y + row * strides.y;
      const int place = first % WIDTH - (SKEWED ? start % (32 / SIZE_OF(TYPE)) : 0);
      if (place >= begin && place < end && row < along_second)
        store_bits(y, TYPE, start + place, tile[MARGIN + place][row]);
    }
  }
}

#endif
