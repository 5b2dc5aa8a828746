// pool2d on NHWC images. A work-item computes one packet of channels for a strip: ROWS outputs, one below the other.
//
// Build options: those of pool2d_forms.cl, and
//   STRIDE  1 to 3: the vertical stride of a TAPS x TAPS window. The outputs of a strip share the rows that they load.
//           0: any window and stride, with ROWS = 1.
//   TAPS    taps of one row that are loaded together
//   ROWS    outputs in a strip
#include "divisor.cl"
#include "pool2d_forms.cl"

// `PoolAxis` in lib/ops/pool2d.h defines the fields.
typedef struct {
  uint size, outputs, window, stride, before;
} Axis;

typedef struct {
  Axis height, width;
  uint channels, items;
  Divisor packets, columns, strips;  // Packets in a pixel, pixels in an output row, and strips down an output image.
} Geometry;
CHECK_HOST_SIZE(Geometry);

// The first window of a work-item's strip, at output row `y`. In the leading padding, `top` and `left` wrap around,
// so that one unsigned comparison finds the padding on both sides.
typedef struct {
  uint y, top, left;
  uint source, target;  // The indices of (top, left), and of the first output.
} Window;

INLINE Window window_of(Geometry g, uint item) {
  const uint pixel = quotient(item, g.packets);
  const uint strip = quotient(pixel, g.columns);
  const uint image = quotient(strip, g.strips);
  const uint channel = modulo(item, g.packets) * WIDTH;
  const uint x = modulo(pixel, g.columns);
  Window w;
  w.y = modulo(strip, g.strips) * ROWS;
  w.top = w.y * g.height.stride - g.height.before;
  w.left = x * g.width.stride - g.width.before;
  w.source = ((image * g.height.size + w.top) * g.width.size + w.left) * g.channels + channel;
  w.target = ((image * g.height.outputs + w.y) * g.width.outputs + x) * g.channels + channel;
  return w;
}

// The taps along one axis that are not padding, for a window that starts at `start`.
INLINE uint taps_inside(Axis axis, int start) { return min(start + axis.window, axis.size) - max(start, 0); }

// The three channels of an RGB image make a packet too, which moves an element at a time, at any alignment.
#define IS_RGB (WIDTH == 3)

INLINE Packet load_pixel(Input x, uint index, bool aligned) {
  if (!IS_RGB) return aligned ? load_aligned(x, TYPE, WIDTH, index) : load_packet(x, TYPE, WIDTH, index, 0, UINT_MAX);
  Packet packet = {{0}};
  EACH(lane, WIDTH) put_bits(&packet, TYPE, lane, load_bits(x + (size_t)index * SIZE_OF(TYPE), TYPE, lane));
  return packet;
}

// Gives padding, with no load, for a tap that is outside the image or not `wanted`.
INLINE Packet load_tap(Input x, Geometry g, Window w, uint row, uint column, bool wanted, bool aligned) {
  if (!wanted || w.top + row >= g.height.size || w.left + column >= g.width.size) return padding();
  return load_pixel(x, w.source + (row * g.width.size + column) * g.channels, aligned);
}

INLINE void store_result(Output y, uint index, Packet result, bool aligned) {
  if (IS_RGB) {
    EACH(lane, WIDTH) store_bits(y + (size_t)index * SIZE_OF(TYPE), TYPE, lane, bits_at(result, TYPE, lane));
  } else if (aligned) {
    store_aligned(y, TYPE, WIDTH, index, result);
  } else {
    store_packet(y, TYPE, WIDTH, index, 0, UINT_MAX, result);
  }
}

// Computes one output of any window. It tracks both the maximum and the sum; the compiler drops the unused one.
INLINE void pool_window(Input x, Output y, Geometry g, Window w, Scaling scaling, bool aligned) {
  const uint rows = taps_inside(g.height, w.top);
  const uint columns = taps_inside(g.width, w.left);
  const uint first_row = max(-(int)w.top, 0);
  const uint first_column = max(-(int)w.left, 0);
  const Packet none = padding();
  Accumulator largest = accumulate_taps(&none, 1);
  Sum sums[WIDTH] = {0};
  Sum excess[WIDTH] = {0};
  for (uint row = first_row; row < first_row + rows; ++row) {
    for (uint column = 0; column < columns; column += TAPS) {
      Packet taps[TAPS];
      EACH(t, TAPS) taps[t] = load_tap(x, g, w, row, first_column + column + t, column + t < columns, aligned);
      const Accumulator chunk = accumulate_taps(taps, TAPS);
      largest = merge(largest, chunk);
      // Kahan summation. The correction folds away for codes, and is dropped when an infinity makes it NaN.
      EACH(lane, WIDTH) {
        const Sum term = lane_of(chunk.words, lane) - excess[lane];
        const Sum sum = sums[lane] + term;
        const Sum lost = (sum - sums[lane]) - term;
        excess[lane] = isnan((float)lost) ? 0 : lost;
        sums[lane] = sum;
      }
    }
  }
  store_result(y, w.target, AVERAGE ? finish_sums(sums, rows * columns, scaling) : finish(largest, 1, scaling),
               aligned);
}

#if STRIDE
// Reduces each input row once, and merges TAPS of those rows for each output. Both tensors must be aligned.
INLINE void pool_strip(Input x, Output y, Geometry g, Window w, Scaling scaling) {
  enum { INPUT_ROWS = (ROWS - 1) * STRIDE + TAPS };
  Packet taps[INPUT_ROWS][TAPS];
  EACH(row, INPUT_ROWS) EACH(column, TAPS) taps[row][column] = load_tap(x, g, w, row, column, true, true);
  Accumulator rows[INPUT_ROWS];
  EACH(row, INPUT_ROWS) rows[row] = accumulate_taps(taps[row], TAPS);
  const uint columns = taps_inside(g.width, w.left);
  EACH(r, ROWS) {
    if (w.y + r >= g.height.outputs) break;
    Accumulator all = rows[r * STRIDE];
    EACH(row, TAPS - 1) all = merge(all, rows[r * STRIDE + row + 1]);
    const Packet result = finish(all, columns * taps_inside(g.height, w.top + r * STRIDE), scaling);
    store_result(y, w.target + r * g.width.outputs * g.channels, result, true);
  }
}
#endif

kernel void pool2d(INPUT(x), OUTPUT(y), Geometry g, Scaling scaling) {
  OPEN(x);
  OPEN(y);
  if (get_global_id(0) >= g.items) return;
  Window w = window_of(g, get_global_id(0));
  if (IS_RGB || (is_aligned(x, TYPE, WIDTH, 0) && is_aligned(y, TYPE, WIDTH, 0))) {
#if STRIDE
    pool_strip(x, y, g, w, scaling);
#else
    pool_window(x, y, g, w, scaling, true);
#endif
    return;
  }
  // Tensors that are not aligned: one output at a time.
  for (const uint end = min(w.y + ROWS, g.height.outputs); w.y < end; ++w.y) {
    pool_window(x, y, g, w, scaling, false);
    w.top += g.height.stride;
    w.source += g.height.stride * g.width.size * g.channels;
    w.target += g.width.outputs * g.channels;
  }
}
