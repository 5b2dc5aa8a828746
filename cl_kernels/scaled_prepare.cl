// Lays out both factors for the kernels that take panels. scaled_layer.cl defines the terms. Each kernel has a
// work-item for each of its `count` outputs. Types are arguments here, so that one program serves them all.
#include "scaled_activations.cl"

// `BlockWords` in lib/ops/weight_blocks.h, and where a column's bytes are in the caller's weights.
typedef struct {
  uint slices, words, first_word_byte, short_bytes, short_byte;
  uint row_bytes;
  uint strided_bytes;  // Of an element, if the weights are [depth, column]; else 0.
  uint has_nibble_pairs;
  uint panel;
  uint quads_begin, quads_end;  // The words that are packed in quads.
} StoredWeights;
CHECK_HOST_SIZE(StoredWeights);

// 0 past the end of the row. `set` points at the column's set of weights.
INLINE uint stored_byte(Input set, StoredWeights stored, uint columns, uint column, size_t byte) {
  if (byte >= stored.row_bytes) return 0;
  const uint size = stored.strided_bytes;
  return size == 0 ? set[(size_t)column * stored.row_bytes + byte]
                   : set[(byte / size * columns + column) * size + byte % size];
}

// One word of the block at byte `start` of a column. The short field counts as one more word. The columns that fill up
// the last panel are 0.
INLINE uint stored_word(Input set, StoredWeights stored, uint columns, uint column, size_t start, uint word) {
  const bool is_short = word == stored.words;
  uint bits = 0;
  for (uint i = 0; column < columns && i < (is_short ? stored.short_bytes : 4); ++i) {
    const uint byte = (is_short ? stored.short_byte : stored.first_word_byte + 4 * word) + i;
    if (!stored.has_nibble_pairs) {
      bits |= stored_byte(set, stored, columns, column, start + byte) << (8 * i);
      continue;
    }
    // From uint4's neighbours in a byte to the order of q4_0, where a byte has elements k and k + 16.
    for (uint k = byte; k < 32; k += 16)
      bits |= (stored_byte(set, stored, columns, column, start + k / 2) >> (k % 2 * 4) & 15) << (8 * i + k / 16 * 4);
  }
  return bits;
}

// The same in quads, for scaled_fragments.cl: four neighbouring columns transpose their weights, four at a time. Four
// codes are a word, four of q5_0's fifth bits are a nibble, four 16-bit floats go to the same word of two packets, and
// four float32 are a packet.
INLINE uint word_in_quads(Input set, StoredWeights stored, uint columns, uint column, size_t start, uint word) {
  const uint t = column % 4;
  const uint leading = stored.words % 4;
  if (stored.words == 32 && stored.slices == 1)
    return stored_word(set, stored, columns, column - t + word / 4 % 4, start, word / 16 * 16 + 4 * t + word % 4);
  if (word >= leading) {
    const uint c = (word - leading) % 4;
    const bool floats = stored.words == 16;
    const uint source = floats ? word / 8 * 8 + 2 * t + word / 4 % 2 : word - c + t;
    return stored_word(set, stored, columns, column - t + c, start, source);
  }
  uint bits = 0;
  for (uint c = 0; c < 4; ++c)
    bits |= (stored_word(set, stored, columns, column - t + c, start, word) >> (4 * t) & 0x000F000F) << (4 * c);
  return bits;
}

// Moves each word of each block to its place in a panel, which weight_formats.cl describes.
kernel void pack_blocks(INPUT(w), ScaledLayer layer, StoredWeights stored, uint count, Output packed) {
  OPEN(w);
  const uint index = get_global_id(0);
  if (index >= count) return;
  const uint fields = stored.words + (stored.short_bytes > 0);
  const uint blocks = layer.slices / stored.slices;
  const uint lane = index % stored.panel;
  const uint word = index / stored.panel % fields;
  const uint block = index / stored.panel / fields;
  const uint panel = block / blocks;
  const uint column = panel % layer.panels * stored.panel + lane;
  const Input set = w + (size_t)(panel / layer.panels) * layer.columns * stored.row_bytes;
  const size_t start = (size_t)(block % blocks) * (4 * stored.words + stored.short_bytes);
  const uint bits = word >= stored.quads_begin && word < stored.quads_end
                        ? word_in_quads(set, stored, layer.columns, column, start, word)
                        : stored_word(set, stored, layer.columns, column, start, word);

  packed += (size_t)block * stored.panel * (4 * stored.words + (stored.short_bytes > 0 ? 2 : 0));
  const uint leading = stored.words % 4;
  if (word == stored.words) {
    store_bits(packed, F16, 2 * stored.words * stored.panel + lane, bits);
  } else if (word < leading) {
    store_bits(packed, S32, (stored.words - 1) * stored.panel + lane, bits);
  } else {
    store_bits(packed, S32, ((word - leading) / 4 * stored.panel + lane) * 4 + (word - leading) % 4, bits);
  }
}

// [panel][group][`fields`][column]: the scale, and perhaps the offset. Every set has the same, and groups past the
// stored ones are 0.
kernel void pack_groups(INPUT(scales), INPUT(offsets), ScaledLayer layer, uint panel, uint stored_groups,
                        uint has_offsets, int usual_offset, uint fields, uint count, global float* packed) {
  OPEN(scales);
  OPEN(offsets);
  const uint index = get_global_id(0);
  if (index >= count) return;
  const uint column = index / panel / layer.groups * panel + index % panel;
  const uint group = index / panel % layer.groups;
  float2 scaling = 0;
  if (column < layer.columns && group < stored_groups) {
    const uint at = column * stored_groups + group;
    scaling = (float2)(load_float(scales, F32, at), has_offsets ? load_int(offsets, S32, at) : usual_offset);
  }
  packed += (size_t)(index / panel) * fields * panel + index % panel;
  packed[0] = scaling.x;
  if (fields > 1) packed[panel] = scaling.y;
}

// As float32, with each row padded by zeros to whole slices.
kernel void widen_rows(INPUT(x), ScaledLayer layer, uint count, global float* rows) {
  OPEN(x);
  const uint index = get_global_id(0);
  if (index < count) rows[index] = activation_at(x, layer, index / (32 * layer.slices), index % (32 * layer.slices));
}

kernel void quantize_rows(INPUT(x), ScaledLayer layer, uint block_slices, uint count, global QuantizedSlice* rows) {
  OPEN(x);
  const uint index = get_global_id(0);
  if (index < count) rows[index] = quantized_slice(x, layer, index / layer.slices, index % layer.slices, block_slices);
}
