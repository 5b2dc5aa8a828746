// Depthwise convolutions, four channels to an item. The weights are [tap, channel]: floats, or codes less their offset.
// Options: STRIDE, down the image, for depthwise_3x3; BYTE_WEIGHTS, 1 where every weight fits in an int8.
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

INLINE Sum4 terms_of(Packet packet) {
  return (Sum4)(term_at(packet, 0), term_at(packet, 1), term_at(packet, 2), term_at(packet, 3));
}

kernel void depthwise(INPUT(x), OUTPUT(y), Layer layer, global const Stage* stages, global const Sum4* weights) {
  OPEN(x);
  OPEN(y);
  const uint fours = layer.groups / 4;
  const uint four = (uint)get_global_id(0) % fours;
  const uint pixel = (uint)get_global_id(0) / fours;
  if (pixel >= layer.rows) return;

  const Window window = window_of(pixel, 4 * four, layer);
  const Channels channels = load_channels(stages + 4 * four, 4, y, 0, layer);
  const bool aligned = is_aligned(x, TYPE, 4, 0);
  Sum4 sums = starts_of(channels.stages);
  for (int i = 0; i < layer.y.taps; ++i) {
    for (int j = 0; j < layer.x.taps; ++j, weights += fours) {
      const uint index = window.first + tap_offset(i, j, layer);
      Sum4 terms = (Sum)layer.input_zero;
      if (has_tap(window, i, j, layer)) terms = terms_of(load_four(x + (size_t)index * SIZE_OF(TYPE), aligned));
      sums += terms * weights[four];
    }
  }
  store_results(y, 4 * get_global_id(0), sums, &channels, layer);
}

// One row of a window, or of the weights: three taps of four channels.
#if NVIDIA >= 61 && QUANTIZED && BYTE_WEIGHTS

typedef struct {
  uint channel[4];  // A byte for each tap. The last byte of the weights is 0.
} Row;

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

INLINE Row input_row(const Packet* taps) { return weight_row(terms_of(taps[0]), terms_of(taps[1]), terms_of(taps[2])); }

INLINE Sum4 add_row(Sum4 sums, Row inputs, Row weights) {
  return sums + inputs.a * weights.a + inputs.b * weights.b + inputs.c * weights.c;
}

#endif

// The rows that one window leaves to the next.
#define KEPT (3 - STRIDE)
// The results whose loads are in flight together. Other GPUs have fewer registers.
#define TOGETHER ((NVIDIA && (QUANTIZED || STRIDE == 1) ? 4 : 2) / STRIDE)

// An item's way down the input. It keeps an address for each tap, since adding to one is cheaper than indexing.
typedef struct {
  int row;
  Input at[3];
  bool inside[3];
} Descent;

INLINE void load_taps(Descent* descent, Layer layer, bool aligned, Packet* taps) {
  UNROLL for (int j = 0; j < 3; ++j) {
    const Packet padding = {{PADDING_WORD(layer)}};
    taps[j] = padding;
    if (descent->inside[j] && is_inside(layer.y, descent->row)) taps[j] = load_four(descent->at[j], aligned);
    descent->at[j] += (size_t)(layer.x.in * layer.groups) * SIZE_OF(TYPE);
  }
  descent->row += 1;
}

// `plain` and `together` are constants.
INLINE void slide(Descent descent, Output y, int height, const Row* weights, const Channels* channels, Layer layer,
                  bool plain, int together) {
  const Sum4 starts = starts_of(channels->stages);
  Packet taps[TOGETHER * STRIDE + KEPT][3];
  Row rows[TOGETHER * STRIDE + KEPT];
  UNROLL for (int i = 0; i < KEPT; ++i) load_taps(&descent, layer, plain, taps[i]);
  UNROLL for (int i = 0; i < KEPT; ++i) rows[i] = input_row(taps[i]);
  for (; height > 0; height -= together) {
    UNROLL for (int i = 0; i < together * STRIDE; ++i) load_taps(&descent, layer, plain, taps[i]);
    UNROLL for (int i = 0; i < together * STRIDE; ++i) rows[KEPT + i] = input_row(taps[i]);
    UNROLL for (int r = 0; r < together; ++r, y += (size_t)(layer.x.out * layer.groups) * SIZE_OF(TYPE)) {
      Sum4 sums = starts;
      UNROLL for (int i = 0; i < 3; ++i) sums = add_row(sums, rows[r * STRIDE + i], weights[i]);
      if (!plain) store_any_results(y, 0, sums, channels, layer);
      if (plain && r < height) store_plain_results(y, 0, sums, channels, layer);
    }
    UNROLL for (int i = 0; i < KEPT; ++i) rows[i] = rows[together * STRIDE + i];
  }
}

// An item slides down `height` results of one column, so it loads each row of its windows once.
kernel void depthwise_3x3(INPUT(x), OUTPUT(y), Layer layer, global const Stage* stages, global const Sum4* weights,
                          uint height) {
  OPEN(x);
  OPEN(y);
  layer.exact_sums = 0;  // Known already, but not to the compiler.
  const uint fours = layer.groups / 4;
  const uint pieces = (layer.y.out + height - 1) / height;
  const uint four = (uint)get_global_id(0) % fours;
  const uint place = (uint)get_global_id(0) / fours;
  const uint column = place % layer.x.out;
  const uint row = place / layer.x.out % pieces * height;
  const uint image = place / layer.x.out / pieces;
  if (image >= layer.images) return;

  const int left = column * layer.x.stride - layer.x.before;
  Descent descent;
  descent.row = row * STRIDE - layer.y.before;
  const long corner = ((long)(image * layer.y.in) + descent.row) * layer.x.in + left;
  Row weight_rows[3];
  UNROLL for (int i = 0; i < 3; ++i) {
    descent.at[i] = x + ((corner + i * layer.x.dilation) * fours + four) * 4 * SIZE_OF(TYPE);
    descent.inside[i] = is_inside(layer.x, left + i * layer.x.dilation);
    global const Sum4* taps = weights + 3 * i * fours + four;
    weight_rows[i] = weight_row(taps[0], taps[fours], taps[2 * fours]);
  }

  const Channels channels = load_channels(stages + 4 * four, 4, y, 0, layer);
  y += (size_t)(((image * layer.y.out + row) * layer.x.out + column) * fours + four) * 4 * SIZE_OF(TYPE);
  height = min(height, layer.y.out - row);
  if (channels.plain && is_aligned(x, TYPE, 4, 0)) {
    slide(descent, y, height, weight_rows, &channels, layer, true, TOGETHER);
  } else {
    slide(descent, y, height, weight_rows, &channels, layer, false, 1);
  }
}
