// Pooling of NHWC images. An item takes one packet of channels, for ROWS outputs one below the other.
// Options: those of pool2d_forms.cl; ROWS; TAPS loaded at once along a row. With a STRIDE, the window is TAPS square,
// and the item's outputs share their rows. With none, the window is any, and ROWS is 1.
#include "divisor.cl"
#include "pool2d_forms.cl"

typedef struct {
  uint size, outputs, window, stride, before;
} Axis;

typedef struct {
  Axis height, width;
  uint channels, items;
  Divisor packets, columns, strips;  // In a pixel, in an output row, and in an output image.
} Geometry;

// Where an item works. `top` and `left` wrap around in the padding, and so lie beyond the image there too.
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

INLINE uint taps_inside(Axis axis, int start) { return min(start + axis.window, axis.size) - max(start, 0); }

INLINE Packet load_tap(Input x, Geometry g, Window w, uint row, uint column, bool wanted, bool aligned) {
  if (!wanted || w.top + row >= g.height.size || w.left + column >= g.width.size) return padding();
  const uint index = w.source + (row * g.width.size + column) * g.channels;
  return aligned ? load_aligned(x, TYPE, WIDTH, index) : load_packet(x, TYPE, WIDTH, index, 0, UINT_MAX);
}

INLINE void store_result(Output y, uint index, Packet result, bool aligned) {
  if (aligned) {
    store_aligned(y, TYPE, WIDTH, index, result);
  } else {
    store_packet(y, TYPE, WIDTH, index, 0, UINT_MAX, result);
  }
}

// One output, of any window.
INLINE void pool_any(Input x, Output y, Geometry g, Window w, Scaling scaling, bool aligned) {
  const uint rows = taps_inside(g.height, w.top);
  const uint columns = taps_inside(g.width, w.left);
  const uint first_row = max(-(int)w.top, 0);
  const uint first_column = max(-(int)w.left, 0);
  const Packet none = padding();
  Partial largest = partial_of(&none, 1);
  Sum sums[WIDTH] = {0};
  Sum excess[WIDTH] = {0};
  for (uint row = first_row; row < first_row + rows; ++row) {
    for (uint column = 0; column < columns; column += TAPS) {
      Packet taps[TAPS];
      EACH(t, TAPS) taps[t] = load_tap(x, g, w, row, first_column + column + t, column + t < columns, aligned);
      const Partial partial = partial_of(taps, TAPS);
      largest = merge(largest, partial);
      // Kahan's sum, whose correction folds away for codes. After an infinity it would be NaN, and is dropped.
      EACH(lane, WIDTH) {
        const Sum term = lane_of(partial.parts, lane) - excess[lane];
        const Sum sum = sums[lane] + term;
        const Sum lost = (sum - sums[lane]) - term;
        excess[lane] = isnan((float)lost) ? 0 : lost;
        sums[lane] = sum;
      }
    }
  }
  store_result(y, w.target, AVERAGE ? result_of_sums(sums, rows * columns, scaling) : result_of(largest, 1, scaling),
               aligned);
}

#if STRIDE
INLINE void pool_strip(Input x, Output y, Geometry g, Window w, Scaling scaling) {
  enum { SPAN = (ROWS - 1) * STRIDE + TAPS };
  Packet taps[SPAN][TAPS];
  EACH(row, SPAN) EACH(column, TAPS) taps[row][column] = load_tap(x, g, w, row, column, true, true);
  Partial rows[SPAN];
  EACH(row, SPAN) rows[row] = partial_of(taps[row], TAPS);
  const uint columns = taps_inside(g.width, w.left);
  EACH(r, ROWS) {
    if (w.y + r >= g.height.outputs) break;
    Partial all = rows[r * STRIDE];
    EACH(row, TAPS - 1) all = merge(all, rows[r * STRIDE + row + 1]);
    const Packet result = result_of(all, columns * taps_inside(g.height, w.top + r * STRIDE), scaling);
    store_aligned(y, TYPE, WIDTH, w.target + r * g.width.outputs * g.channels, result);
  }
}
#endif

kernel void pool2d(INPUT(x), OUTPUT(y), Geometry g, Scaling scaling) {
  OPEN(x);
  OPEN(y);
  if (get_global_id(0) >= g.items) return;
  Window w = window_of(g, get_global_id(0));
  if (is_aligned(x, TYPE, WIDTH, 0) && is_aligned(y, TYPE, WIDTH, 0)) {
#if STRIDE
    pool_strip(x, y, g, w, scaling);
#else
    pool_any(x, y, g, w, scaling, true);
#endif
    return;
  }
  for (const uint end = min(w.y + ROWS, g.height.outputs); w.y < end; ++w.y) {
    pool_any(x, y, g, w, scaling, false);
    w.top += g.height.stride;
    w.source += g.height.stride * g.width.size * g.channels;
    w.target += g.width.outputs * g.channels;
  }
}
