// One slice of a panel's product on tensor cores. scaled_layer.cl and tensor_cores.cl define the terms.
//
// The codes less their offset are small integers, which a 16-bit float holds exactly. So the tensor cores multiply
// those by the activations, and each run's sum is scaled in float32: no factor is rounded. A float32 factor is the
// exact sum of three bf16 parts, and an f16 that meets another type, of two.
//
// A fragment is 8 rows. The weights are the left matrix, so lane 4 g + t sums columns 4 g to 4 g + 3, for rows 2 t and
// 2 t + 1 of each fragment. Of each half of a slice it supplies the four positions from 4 t on: for those columns, and
// for row g. The weights are packed in quads to suit that, so word c of a Slice's packet belongs to column 4 g + c.
//
// Build options: those of scaled_panels.cl; TYPE, of the activations; FRAGMENTS in a tile of rows; STACKED, 1 to
// give a fragment only two rows of float32, whose parts then take four of its rows each, and one product.
#pragma once

#define KEEP_NIBBLES

#include "scaled_panels.cl"
#include "tensor_cores.cl"

#define PAIR_TYPE (TYPE == F16 && FORMAT != BF16 && FORMAT != F32 ? F16 : BF16)
#define PARTS_OF(type) ((type) == F32 ? 3 : (type) == F16 && PAIR_TYPE == BF16 ? 2 : 1)
#define PARTS (STACKED ? 1 : PARTS_OF(TYPE))
#define WEIGHT_PARTS PARTS_OF(FORMAT)
#define TILE_ROWS (STACKED ? 2 : 8 * FRAGMENTS)
#define RUNS (32 / RUN)
// Whether a run also loses a multiple of its activations' sum: a minimum, or an offset outside the range of the codes.
#define HAS_REMAINDER (HAS_MINIMUM || OFFSETS)
#define EACH_COLUMN(c) UNROLL for (int c = 0; c < 4; ++c)

// A lane's activations of one slice and fragment: for each part, the largest first, the right matrices of both halves.
typedef struct {
  uint4 parts[PARTS];
} Fragment;

// Eight bits of each of four floats' significands, as pairs of bf16. The fourth part is 0.
INLINE uint2 part_of(Packet packet, int type, uint part) {
  if (PARTS_OF(type) == 1) return words_of(packet).xy;
  const uint4 floats = as_uint4((float4)(float_at(packet, type, 0), float_at(packet, type, 1),
                                         float_at(packet, type, 2), float_at(packet, type, 3)));
  const uint through = part == 0 ? 0xFFFF0000u : part == 1 ? 0xFFFFFF00u : ~0u;
  const uint before = part == 0 ? 0 : part == 1 ? 0xFFFF0000u : part == 2 ? 0xFFFFFF00u : ~0u;
  // A NaN whose payload is all in its low bits must not become an infinity, so the first part is converted.
  if (part == 0 && !STACKED) return (uint2)(truncated_pair(as_float2(floats.xy)), truncated_pair(as_float2(floats.zw)));
  const uint4 bits = as_uint4(as_float4(floats & through) - as_float4(floats & before));
  return (uint2)(pick_bytes(bits.x, bits.y, 0x7632), pick_bytes(bits.z, bits.w, 0x7632));
}

// `start` is the index of the row's first element. `whole` must be a compile-time constant, and promises that the
// slice lies inside the row and is aligned.
INLINE Fragment load_fragment(Input x, uint start, uint slice, ScaledLayer layer, bool whole) {
  Packet halves[2];
  UNROLL for (int h = 0; h < 2; ++h) {
    const uint index = start + 32 * slice + 16 * h + (uint)get_local_id(0) % 4 * 4;
    halves[h] = whole ? load_aligned(x, TYPE, 4, index) : load_packet(x, TYPE, 4, index, 0, start + layer.depth);
  }
  Fragment fragment;
  UNROLL for (int i = 0; i < PARTS; ++i) {
    const uint part = STACKED ? (uint)get_local_id(0) / 4 % 4 : i;
    fragment.parts[i] = (uint4)(part_of(halves[0], TYPE, part), part_of(halves[1], TYPE, part));
  }
  return fragment;
}

typedef struct {
  uint2 pairs[2 * WEIGHT_PARTS][4];  // [part and half][column]
  float scales[RUNS][4], remainders[RUNS][4];
} Factors;

INLINE uint4 left_matrix(const uint2* columns) {
  return (uint4)(columns[0].x, columns[1].x, columns[0].y, columns[1].y);
}

INLINE uint2 half_of(uint4 both, int h) { return h == 0 ? both.xy : both.zw; }

// Adds the products of one half of a slice and one part of each factor; `h` counts through the weights' parts. Sums are
// [column][row].
INLINE void multiply_half(float* sums, const Factors* factors, uint4 part, int h) {
  UNROLL for (int c = 0; c < 4; c += 2)
      add_matrix_product(sums + 2 * c, left_matrix(factors->pairs[h] + c), half_of(part, h % 2), PAIR_TYPE);
}

#if IS_FLOAT(FORMAT)

INLINE Factors factors_of(StoredSlice stored, uint within) {
  const Slice slice = decode(stored, within);
  Factors factors;
  UNROLL for (int i = 0; i < 2 * WEIGHT_PARTS; ++i) {
    const int h = i % 2;
    EACH_COLUMN(c) {
      const Packet narrow = {{slice.packets[2 * h].word[c], slice.packets[2 * h + 1].word[c]}};
      factors.pairs[i][c] = part_of(FORMAT == F32 ? slice.packets[(4 * h + c) % (WORDS / 4)] : narrow, FORMAT, i / 2);
    }
  }
  return factors;
}

INLINE void add_fragment(float* sums, const Factors* factors, Fragment x) {
  if (PARTS * WEIGHT_PARTS == 1) {
    UNROLL for (int h = 0; h < 2; ++h) multiply_half(sums, factors, x.parts[0], h);
    return;
  }
  // Tensor cores truncate, so a slice is summed alone, from its small parts up.
  float dots[8] = {0};
  UNROLL for (int i = PARTS * WEIGHT_PARTS - 1; i >= 0; --i) {
    // The small parts of an infinity are NaN. The largest parts alone then give the right result.
    UNROLL for (int k = 0; k < 8; ++k) dots[k] = i > 0 || isfinite(dots[k]) ? dots[k] : 0;
    UNROLL for (int h = 0; h < 2; ++h) multiply_half(dots, factors, x.parts[i % PARTS], 2 * (i / PARTS) + h);
  }
  UNROLL for (int k = 0; k < 8; ++k) sums[k] += dots[k];
}

#else

// Under this byte, a byte n up to 128 reads as 1,024 + n in f16, and as 128 + n in bf16.
#define BIAS_BYTE (PAIR_TYPE == F16 ? 0x64 : 0x43)

INLINE uint2 biased_pairs(uint bytes) {
  return (uint2)(pick_bytes(bytes, BIAS_BYTE, 0x4140), pick_bytes(bytes, BIAS_BYTE, 0x4342));
}

// Twice two 4-bit floats, each at the low end of its half of the word. Placed under a wider exponent, they read as a
// tiny fraction of their value.
INLINE uint pair_of_nibbles(uint nibbles) {
  if (PAIR_TYPE == BF16) return pair_fma(nibbles * (1 << 6 | 1 << 12) & 0x81C081C0u, 0x7F007F00u, 0, BF16);
  return pair_fma((nibbles << 9 & 0x0E000E00u) | (nibbles << 12 & 0x80008000u), 0x78007800u, 0, F16);
}

// The offset is an integer under 128.
INLINE uint2 pairs_of_codes(uint codes, float offset) {
  if (FORMAT == MXFP4)
    return (uint2)(pair_of_nibbles(pick_bytes(codes, 0, 0x4140)), pair_of_nibbles(pick_bytes(codes, 0, 0x4342)));
  // An int8 is its low seven bits less its sign bit.
  const uint2 a = biased_pairs(HAS_FULL_BYTES ? codes & IN_EACH_BYTE(127) : codes);
  const uint biased_offset = (BIAS_BYTE << 8 | (as_uint(offset + 0x1p23f) & 127)) * 0x10001u;
  const uint2 b = HAS_FULL_BYTES ? biased_pairs(codes & IN_EACH_BYTE(128)) : (uint2)biased_offset;
  return (uint2)(subtract_pairs(a.x, b.x, PAIR_TYPE), subtract_pairs(a.y, b.y, PAIR_TYPE));
}

// A lane has unpacked the scalings of one column, and gets the others from its quad.
INLINE Factors factors_of(StoredSlice stored, uint within) {
  const Slice slice = decode(stored, within);
  Factors factors;
  UNROLL for (int run = 0; run < RUNS; ++run) {
    const float2 own = slice.scalings[run];
    // What is left of an offset has the sign of the codes less this part, so nothing cancels.
    const float near = HAS_MINIMUM ? 0 : OFFSETS ? clamp(own.y, 0.0f, 15.0f) : own.y;
    EACH_COLUMN(c) {
      factors.scales[run][c] = from_quad(own.x, c);
      if (HAS_REMAINDER) factors.remainders[run][c] = from_quad(HAS_MINIMUM ? own.y : (own.y - near) * own.x, c);
      const float offset = OFFSETS ? from_quad(near, c) : near;
      UNROLL for (int h = run; h < run + 2 / RUNS; ++h) factors.pairs[h][c] =
          pairs_of_codes(slice.codes[h].word[c], offset);
    }
  }
  return factors;
}

INLINE void add_fragment(float* sums, const Factors* factors, Fragment x) {
  UNROLL for (int run = 0; run < RUNS; ++run) {
    float dots[8] = {0};
    float row_sums[4] = {0};
    // The small parts go first, so that truncation takes less of them.
    UNROLL for (int part = PARTS - 1; part >= 0; --part) {
      UNROLL for (int h = run; h < run + 2 / RUNS; ++h) {
        multiply_half(dots, factors, x.parts[part], h);
        if (HAS_REMAINDER) add_matrix_product(row_sums, PAIR_OF_ONES(PAIR_TYPE), half_of(x.parts[part], h), PAIR_TYPE);
      }
    }
    UNROLL for (int i = 0; i < 8; ++i) {
      sums[i] = fma(dots[i], factors->scales[run][i / 2], sums[i]);
      if (HAS_REMAINDER) sums[i] = fma(row_sums[i % 2], -factors->remainders[run][i / 2], sums[i]);
    }
  }
}

#endif
