// Depthwise convolutions, where each output channel reads only its own input channel. A work-item computes a block of
// four consecutive channels, so the number of channels must be a multiple of 4.
//
// The weights come from pack_taps. Build options: that of product.cl, and
//   STRIDE        the vertical stride of depthwise_3x3, 1 or 2
//   BYTE_WEIGHTS  1 if every weight, less its offset, fits in an int8, which dp4a needs
#include "product.cl"

INLINE Packet load_four(Input at, bool aligned) {
  if (aligned) return load_aligned(at, TYPE, 4, 0);
#if QUANTIZED
  const Packet packet = {{as_uint(vload4(0, at))}};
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

// A Row is one row of a 3x3 window, or of its weights: three taps of four channels. With dp4a it is transposed, so that
// one instruction multiplies all three taps of a channel.
#if NVIDIA >= 61 && QUANTIZED && BYTE_WEIGHTS

typedef struct {
  uint channel[4];  // A byte for each tap. The fourth byte is 0 in the weights, so the input's is ignored.
} Row;

// Each hex digit of `selector` picks a byte of the result: 0 to 3 from `low`, and 4 to 7 from `high`.
INLINE uint permute(uint low, uint high, uint selector) {
  asm("prmt.b32 %0, %0, %1, %2;" : "+r"(low) : "r"(high), "r"(selector));
  return low;
}

INLINE Row input_row(const Packet* taps) {
  const uint low = permute(taps[0].word[0], taps[1].word[0], 0x5140);
  const uint high = permute(taps[0].word[0], taps[1].word[0], 0x7362);
  const uint last = taps[2].word[0];
  const Row row = {
      {permute(low, last, 0x410), permute(low, last, 0x532), permute(high, last, 0x610), permute(high, last, 0x732)}};
  return row;
}

INLINE Row weight_row(uint4 a, uint4 b, uint4 c) {
  const uint4 words = (a & 0xFF) | (b & 0xFF) << 8 | (c & 0xFF) << 16;
  const Row row = {{words.x, words.y, words.z, words.w}};
  return row;
}

INLINE uint4 add_row(uint4 sums, Row inputs, Row weights) {
  uint sum[4] = {sums.x, sums.y, sums.z, sums.w};
  UNROLL for (int c = 0; c < 4; ++c) sum[c] = add_byte_products(sum[c], inputs.channel[c], weights.channel[c]);
  return (uint4)(sum[0], sum[1], sum[2], sum[3]);
}

#else

typedef struct {
  Sum4 a, b, c;
} Row;

INLINE Row weight_row(Sum4 a, Sum4 b, Sum4 c) {
  const Row row = {a, b, c};
  return row;
}

INLINE Row input_row(const Packet* taps) {
  return weight_row(operands_of(taps[0]), operands_of(taps[1]), operands_of(taps[2]));
}

INLINE Sum4 add_row(Sum4 sums, Row inputs, Row weights) {
  return sums + inputs.a * weights.a + inputs.b * weights.b + inputs.c * weights.c;
}

#endif

// Input rows that a window shares with the window below it.
#define KEPT_ROWS (3 - STRIDE)
// Outputs whose loads are issued together. Each takes registers, of which other vendors' GPUs have fewer.
#define OUTPUTS_IN_FLIGHT ((NVIDIA && (QUANTIZED || STRIDE == 1) ? 4 : 2) / STRIDE)

// A work-item's position as it moves down the input. Advancing an address for each tap is cheaper than indexing.
typedef struct {
  int row;
  Input at[3];
  bool inside[3];  // The tap's column is inside the image.
} InputCursor;

// Loads the three taps of the cursor's row, and moves it down one row.
INLINE void load_taps(InputCursor* cursor, Layer layer, bool aligned, Packet* taps) {
  UNROLL for (int j = 0; j < 3; ++j) {
    const Packet padding = {{PADDING_WORD(layer)}};
    taps[j] = padding;
    if (cursor->inside[j] && is_inside(layer.y, cursor->row)) taps[j] = load_four(cursor->at[j], aligned);
    cursor->at[j] += (size_t)(layer.x.in * layer.groups) * SIZE_OF(TYPE);
  }
  cursor->row += 1;
}

// Computes `height` outputs, one below the other, `in_flight` at a time. `fast_store` also promises an aligned input,
// and without it `in_flight` must be 1. Both must be compile-time constants.
INLINE void compute_strip(InputCursor cursor, Output y, int height, const Row* weights, const OutputChannels* channels,
                          Layer layer, bool fast_store, int in_flight) {
  const Sum4 initial = initial_sums(channels->output_stages);
  Packet taps[OUTPUTS_IN_FLIGHT * STRIDE + KEPT_ROWS][3];
  Row rows[OUTPUTS_IN_FLIGHT * STRIDE + KEPT_ROWS];
  UNROLL for (int i = 0; i < KEPT_ROWS; ++i) load_taps(&cursor, layer, fast_store, taps[i]);
  UNROLL for (int i = 0; i < KEPT_ROWS; ++i) rows[i] = input_row(taps[i]);
  for (; height > 0; height -= in_flight) {
    UNROLL for (int i = 0; i < in_flight * STRIDE; ++i) load_taps(&cursor, layer, fast_store, taps[i]);
    UNROLL for (int i = 0; i < in_flight * STRIDE; ++i) rows[KEPT_ROWS + i] = input_row(taps[i]);
    UNROLL for (int r = 0; r < in_flight; ++r, y += (size_t)(layer.x.out * layer.groups) * SIZE_OF(TYPE)) {
      Sum4 sums = initial;
      UNROLL for (int i = 0; i < 3; ++i) sums = add_row(sums, rows[r * STRIDE + i], weights[i]);
      if (!fast_store) store_results_singly(y, 0, sums, channels, layer);
      if (fast_store && r < height) store_results_fast(y, 0, sums, channels, layer);
    }
    UNROLL for (int i = 0; i < KEPT_ROWS; ++i) rows[i] = rows[in_flight * STRIDE + i];
  }
}

// A 3x3 window with no vertical dilation. A work-item computes a strip of `height` outputs down one column of the
// image, and loads each input row only once.
kernel void depthwise_3x3(INPUT(x), OUTPUT(y), Layer layer, global const OutputStage* output_stages,
                          global const Sum4* weights, uint height) {
  OPEN(x);
  OPEN(y);
  layer.stores_sums = 0;  // Always so for conv2d. Saying it lets the compiler drop that path.
  const uint blocks = layer.groups / 4;
  const uint strips = (layer.y.out + height - 1) / height;
  const uint block = (uint)get_global_id(0) % blocks;
  const uint position = (uint)get_global_id(0) / blocks;
  const uint column = position % layer.x.out;
  const uint row = position / layer.x.out % strips * height;
  const uint image = position / layer.x.out / strips;
  if (image >= layer.images) return;

  const int left = column * layer.x.stride - layer.x.before;
  InputCursor cursor;
  cursor.row = row * STRIDE - layer.y.before;
  const long corner = ((long)(image * layer.y.in) + cursor.row) * layer.x.in + left;
  Row weight_rows[3];
  UNROLL for (int i = 0; i < 3; ++i) {
    cursor.at[i] = x + ((corner + i * layer.x.dilation) * blocks + block) * 4 * SIZE_OF(TYPE);
    cursor.inside[i] = is_inside(layer.x, left + i * layer.x.dilation);
    global const Sum4* taps = weights + 3 * i * blocks + block;
    weight_rows[i] = weight_row(taps[0], taps[blocks], taps[2 * blocks]);
  }

  const OutputChannels channels = load_channels(output_stages + 4 * block, 4, y, 0, layer);
  y += (size_t)(((image * layer.y.out + row) * layer.x.out + column) * blocks + block) * 4 * SIZE_OF(TYPE);
  height = min(height, layer.y.out - row);
  if (channels.fast_store && is_aligned(x, TYPE, 4, 0)) {
    compute_strip(cursor, y, height, weight_rows, &channels, layer, true, OUTPUTS_IN_FLIGHT);
  } else {
    compute_strip(cursor, y, height, weight_rows, &channels, layer, false, 1);
  }
}
