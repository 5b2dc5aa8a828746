// Depthwise convolutions, where each output channel reads only its own input channel. A work-item computes a block of
// four consecutive channels, so the number of channels must be a multiple of 4.
//
// The weights come from pack_taps. Build options: those of product.cl, and
//   SIDE             the side of the window of depthwise_strips, 3 or 5
//   STRIDE           its vertical stride, 1 or 2
//   COLUMNS          the width of its strips: 1, or 2 if SIDE is 3 and the horizontal stride and dilation are 1
//   SINGLE_ROUNDING  the layer's, which spares each output an instruction
//   BYTE_WEIGHTS     1 if every weight, less its offset, fits in an int8, which dp4a needs
#include "product.cl"

INLINE Packet load_four(Input at, bool aligned) {
  if (aligned) return load_aligned(at, TYPE, 4, 0);
#if QUANTIZED
  const Packet packet = {{as_uint(vload4(0, at))}};
#elif SIZE_OF(TYPE) == 2
  const uint2 words = as_uint2(vload4(0, (global const ushort*)at));
  const Packet packet = {{words.x, words.y}};
#else
  const uint4 words = vload4(0, (global const uint*)at);
  const Packet packet = {{words.x, words.y, words.z, words.w}};
#endif
  return packet;
}

INLINE Sum4 operands_of(Packet packet) {
  return (Sum4)(operand_at(packet, 0), operand_at(packet, 1), operand_at(packet, 2), operand_at(packet, 3));
}

// Any window. One work-item for each block of each output pixel.
kernel void depthwise(INPUT(x), OUTPUT(y), Layer layer, global const OutputStage* output_stages,
                      global const Sum4* weights) {
  OPEN(x);
  OPEN(y);
  const uint blocks = layer.groups / 4;
  const uint block = (uint)get_global_id(0) % blocks;
  const uint pixel = (uint)get_global_id(0) / blocks;
  if (pixel >= layer.rows) return;

  const Window window = window_of(pixel, 4 * block, layer);
  const OutputChannels channels = load_channels(output_stages + 4 * block, 4, y, 0, layer);
  const bool aligned = is_aligned(x, TYPE, 4, 0);
  Sum4 sums = initial_sums(channels.output_stages);
  for (int i = 0; i < layer.y.taps; ++i) {
    for (int j = 0; j < layer.x.taps; ++j, weights += blocks) {
      const uint index = window.first + tap_offset(i, j, layer);
      Sum4 inputs = (Sum)layer.input_zero;
      if (has_tap(window, i, j, layer)) inputs = operands_of(load_four(x + (size_t)index * SIZE_OF(TYPE), aligned));
      sums += inputs * weights[block];
    }
  }
  store_results(y, 4 * get_global_id(0), sums, &channels, layer);
}

// The input pixels under one row of a strip's windows.
#define TAPS (SIDE - 1 + COLUMNS)

// A Row is those taps, or a row of the weights, in four channels. With dp4a it is transposed, so that one instruction
// multiplies all taps of a channel.
#if NVIDIA >= 61 && QUANTIZED && BYTE_WEIGHTS

typedef struct {
  uint channel[4];  // A byte for each of the first four taps. Weights that a window lacks are 0.
  uint fifth;       // A byte for each channel of that tap, which is not worth transposing.
} Row;

INLINE Row input_row(const Packet* taps) {
  const uint low = pick_bytes(taps[0].word[0], taps[1].word[0], 0x5140);
  const uint high = pick_bytes(taps[0].word[0], taps[1].word[0], 0x7362);
#if TAPS >= 4
  const uint later_low = pick_bytes(taps[2].word[0], taps[3].word[0], 0x5140);
  const uint later_high = pick_bytes(taps[2].word[0], taps[3].word[0], 0x7362);
  const Row row = {{pick_bytes(low, later_low, 0x5410), pick_bytes(low, later_low, 0x7632),
                    pick_bytes(high, later_high, 0x5410), pick_bytes(high, later_high, 0x7632)},
                   taps[TAPS - 1].word[0]};
#else
  const uint last = taps[2].word[0];
  const Row row = {{pick_bytes(low, last, 0x410), pick_bytes(low, last, 0x532), pick_bytes(high, last, 0x610),
                    pick_bytes(high, last, 0x732)}};
#endif
  return row;
}

INLINE Row weight_row(global const uint4* taps, uint step) {
  uint4 words = 0;
  UNROLL for (int j = 0; j < (SIDE == 5 ? 4 : SIDE); ++j) words |= (taps[j * step] & 0xFF) << 8 * j;
  const Row row = {{words.x, words.y, words.z, words.w},
                   SIDE == 5 ? as_uint(convert_uchar4(taps[4 * step] & 0xFF)) : 0};
  return row;
}

INLINE uint4 add_row(uint4 sums, Row inputs, Row weights, int column) {
  uint sum[4] = {sums.x, sums.y, sums.z, sums.w};
  UNROLL for (int c = 0; c < 4; ++c) {
    sum[c] = add_byte_products(sum[c], inputs.channel[c], weights.channel[c] << 8 * column);
    if (SIDE == 5) sum[c] = add_byte_products(sum[c], inputs.fifth, weights.fifth & 0xFFu << 8 * c);
  }
  return (uint4)(sum[0], sum[1], sum[2], sum[3]);
}

#else

typedef struct {
  Sum4 tap[TAPS];
} Row;

INLINE Row weight_row(global const Sum4* taps, uint step) {
  Row row = {{0}};
  UNROLL for (int j = 0; j < SIDE; ++j) row.tap[j] = taps[j * step];
  return row;
}

INLINE Row input_row(const Packet* taps) {
  Row row;
  UNROLL for (int j = 0; j < TAPS; ++j) row.tap[j] = operands_of(taps[j]);
  return row;
}

INLINE Sum4 add_row(Sum4 sums, Row inputs, Row weights, int column) {
  UNROLL for (int j = 0; j < SIDE; ++j) sums += inputs.tap[column + j] * weights.tap[j];
  return sums;
}

#endif

// Input rows that a window shares with the window below it.
#define KEPT_ROWS (SIDE - STRIDE)
// Outputs whose loads are issued together. Each takes registers, of which other vendors' GPUs have fewer.
#if NVIDIA && SIDE == 3 && (QUANTIZED || STRIDE == 1)
#define OUTPUTS_IN_FLIGHT 4
#else
#define OUTPUTS_IN_FLIGHT ((NVIDIA && QUANTIZED ? 4 : 2) / STRIDE)
#endif
// Rows by which prefetches lead loads. Only floats at a stride of 1 gain by them.
#define AHEAD (NVIDIA && !QUANTIZED && STRIDE == 1 ? 4 : 0)

// A work-item's position as it moves down the input. Advancing an address for each tap is cheaper than indexing.
typedef struct {
  int row, end_row;
  Input at[TAPS];
  bool inside[TAPS];  // The tap's column is inside the image.
} InputCursor;

// Loads the taps of the cursor's row, and moves it down one row.
INLINE void load_taps(InputCursor* cursor, Layer layer, bool aligned, Packet* taps) {
  UNROLL for (int j = 0; j < TAPS; ++j) {
    const Packet padding = {{PADDING_WORD(layer)}};
    taps[j] = padding;
    if (cursor->inside[j] && is_inside(layer.y, cursor->row)) taps[j] = load_four(cursor->at[j], aligned);
    cursor->at[j] += (size_t)(layer.x.in * layer.groups) * SIZE_OF(TYPE);
  }
  if (AHEAD && cursor->inside[SIDE / 2] && cursor->row + 1 + AHEAD < cursor->end_row) {
    prefetch_line(cursor->at[SIDE / 2] + (size_t)(AHEAD * layer.x.in * layer.groups) * SIZE_OF(TYPE));
  }
  cursor->row += 1;
}

// Computes `height` rows of `width` outputs, `in_flight` rows at a time. `fast_store` also promises an aligned input,
// and without it `in_flight` must be 1. Both must be compile-time constants.
INLINE void compute_strip(InputCursor cursor, Output y, int height, int width, const Row* weights,
                          const OutputChannels* channels, Layer layer, bool fast_store, int in_flight) {
  const Sum4 initial = initial_sums(channels->output_stages);
  Packet taps[OUTPUTS_IN_FLIGHT * STRIDE + KEPT_ROWS][TAPS];
  Row rows[OUTPUTS_IN_FLIGHT * STRIDE + KEPT_ROWS];
  UNROLL for (int i = 0; i < KEPT_ROWS; ++i) load_taps(&cursor, layer, fast_store, taps[i]);
  UNROLL for (int i = 0; i < KEPT_ROWS; ++i) rows[i] = input_row(taps[i]);
  for (; height > 0; height -= in_flight) {
    UNROLL for (int i = 0; i < in_flight * STRIDE; ++i) load_taps(&cursor, layer, fast_store, taps[i]);
    UNROLL for (int i = 0; i < in_flight * STRIDE; ++i) rows[KEPT_ROWS + i] = input_row(taps[i]);
    UNROLL for (int r = 0; r < in_flight; ++r, y += (size_t)(layer.x.out * layer.groups) * SIZE_OF(TYPE)) {
      UNROLL for (int column = 0; column < COLUMNS; ++column) {
        Sum4 sums = initial;
        UNROLL for (int i = 0; i < SIDE; ++i) sums = add_row(sums, rows[r * STRIDE + i], weights[i], column);
        const bool wanted = r < height && (column == 0 || column < width);
        if (fast_store) store_results_fast(y, column * layer.groups, sums, channels, layer, wanted);
        if (!fast_store && wanted) store_results_singly(y, column * layer.groups, sums, channels, layer);
      }
    }
    UNROLL for (int i = 0; i < KEPT_ROWS; ++i) rows[i] = rows[in_flight * STRIDE + i];
  }
}

// A square window with no vertical dilation. A work-item computes a strip of `height` outputs down COLUMNS columns of
// the image, and loads each input row only once.
kernel void depthwise_strips(INPUT(x), OUTPUT(y), Layer layer, global const OutputStage* output_stages,
                             global const Sum4* weights, uint height) {
  OPEN(x);
  OPEN(y);
  layer.stores_sums = 0;  // Always so for conv2d. Saying it lets the compiler drop that path.
  layer.single_rounding = SINGLE_ROUNDING;
  const uint blocks = layer.groups / 4;
  const uint strips_across = (layer.x.out + COLUMNS - 1) / COLUMNS;
  const uint strips = (layer.y.out + height - 1) / height;
  const uint block = (uint)get_global_id(0) % blocks;
  const uint position = (uint)get_global_id(0) / blocks;
  const uint column = position % strips_across * COLUMNS;
  const uint row = position / strips_across % strips * height;
  const uint image = position / strips_across / strips;
  if (image >= layer.images) return;

  const int left = column * layer.x.stride - layer.x.before;
  InputCursor cursor;
  cursor.row = row * STRIDE - layer.y.before;
  cursor.end_row = min(cursor.row + (int)height * STRIDE + KEPT_ROWS, layer.y.in);
  const long corner = ((long)(image * layer.y.in) + cursor.row) * layer.x.in + left;
  UNROLL for (int i = 0; i < TAPS; ++i) {
    cursor.at[i] = x + ((corner + i * layer.x.dilation) * blocks + block) * 4 * SIZE_OF(TYPE);
    cursor.inside[i] = is_inside(layer.x, left + i * layer.x.dilation);
  }
  Row weight_rows[SIDE];
  UNROLL for (int i = 0; i < SIDE; ++i) weight_rows[i] = weight_row(weights + SIDE * i * blocks + block, blocks);

  const OutputChannels channels = load_channels(output_stages + 4 * block, 4, y, 0, layer);
  y += (size_t)(((image * layer.y.out + row) * layer.x.out + column) * blocks + block) * 4 * SIZE_OF(TYPE);
  height = min(height, layer.y.out - row);
  const int width = layer.x.out - column;
  if (channels.fast_store && is_aligned(x, TYPE, 4, 0)) {
    compute_strip(cursor, y, height, width, weight_rows, &channels, layer, true, OUTPUTS_IN_FLIGHT);
  } else {
    compute_strip(cursor, y, height, width, weight_rows, &channels, layer, false, 1);
  }
}
