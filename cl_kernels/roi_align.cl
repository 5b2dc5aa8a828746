// The second step of roi_align: summing each bin's taps, which roi_taps.cl finds and defines.
//
// A work-item computes one bin for a few channels. Work-items cover every region for one block of channels before they
// move to the next block, so that overlapping regions hit in the cache.
//
// Build options: TYPE; PLANES and WIDTH, the channels of a work-item in the kernels `planes` and `pixels`.
#include "divisor.cl"
#include "packets.cl"
#include "roi_taps.cl"

// Pixels of a row that are loaded together, so that their latencies overlap.
#define COLUMNS_IN_FLIGHT 4
#define MAX_CHANNELS (PLANES > WIDTH ? PLANES : WIDTH)

typedef struct {
  uint items;
  uint channels;
  uint channel_stride;
  uint out_channel_stride;
  uint out_bin_stride;
  uint items_per_bin_log2;  // Consecutive work-items that take different channels of one bin.
  Divisor bins_across;
  Divisor bins_down;
  Divisor rois;
  float zero;  // For codes: output = mean of (code - zero) * factor + out_offset.
  float factor;
  float out_offset;
} Pooling;
CHECK_HOST_SIZE(Pooling);

// What one work-item computes.
typedef struct {
  uint channel;  // The first of its channels.
  uint output;   // The index of that channel's result.
  uint row_band;
  uint column_band;
} BinJob;

// From the slowest to the fastest, `item` counts: channel block, region, bin row, bin column, channels in the block.
INLINE BinJob job_of(uint item, uint channels_per_item, Regions r, Pooling p) {
  const uint bin = item >> p.items_per_bin_log2;
  const uint bin_row = quotient(bin, p.bins_across);
  const uint region = quotient(bin_row, p.bins_down);
  const uint channel_block = quotient(region, p.rois);
  const uint across = bin - bin_row * r.x.bins;
  const uint down = bin_row - region * r.y.bins;
  const uint roi = region - channel_block * r.rois;
  const uint channel = (item + ((channel_block - bin) << p.items_per_bin_log2)) * channels_per_item;
  const uint bands = roi * (r.y.bins + r.x.bins);
  const BinJob job = {channel,
                      (r.first_roi + roi) * p.channels * r.y.bins * r.x.bins + channel * p.out_channel_stride +
                          (down * r.x.bins + across) * p.out_bin_stride,
                      bands + down, bands + r.y.bins + across};
  return job;
}

// A few consecutive column taps of a bin. Those past the last have a weight of 0, and their pixels are not read.
typedef struct {
  uint offset[COLUMNS_IN_FLIGHT];
  float weight[COLUMNS_IN_FLIGHT];
} ColumnTaps;

INLINE ColumnTaps load_column_taps(global const uint2* taps, uint first, uint count, BinJob job, Regions r) {
  ColumnTaps columns;
  UNROLL for (int k = 0; k < COLUMNS_IN_FLIGHT; ++k) {
    const uint2 tap = first + k < count ? taps[(first + k) * all_bands(r) + job.column_band] : (uint2)0;
    columns.offset[k] = tap.x;
    columns.weight[k] = as_float(tap.y);
  }
  return columns;
}

INLINE float less_offset(float stored, Pooling p) { return IS_FLOAT(TYPE) ? stored : stored - p.zero; }

INLINE uint finish(float mean, Pooling p) {
  return float_to_bits(IS_FLOAT(TYPE) ? mean : mean * p.factor + p.out_offset, TYPE);
}

// Adds the weighted pixels of `count` channels to `means`. If `packed`, a pixel's channels are read as one aligned
// packet. `count` and `packed` must be compile-time constants.
INLINE void sum_taps(float* means, int count, bool packed, Input x, global const uint* counts, global const uint2* taps,
                     BinJob job, Regions r, Pooling p) {
  const uint row_count = counts[job.row_band];
  const uint column_count = counts[job.column_band];
  for (uint first = 0; first < column_count; first += COLUMNS_IN_FLIGHT) {
    const ColumnTaps columns = load_column_taps(taps, first, column_count, job, r);
    float sums[MAX_CHANNELS] = {0};
    for (uint i = 0; i < row_count; ++i) {
      const uint2 row = taps[i * all_bands(r) + job.row_band];
      Packet packets[COLUMNS_IN_FLIGHT];
      UNROLL for (int c = 0; c < count; ++c) {
        // Channels past the end read the last one again, and are not stored.
        const uint start = row.x + min(job.channel + c, p.channels - 1) * p.channel_stride;
        float row_sum = 0;
        UNROLL for (int k = 0; k < COLUMNS_IN_FLIGHT; ++k) {
          if (!packed || c == 0) {
            const Packet nothing = {{0}};
            packets[k] = k == 0 || first + k < column_count
                             ? load_aligned(x, TYPE, packed ? count : 1, start + columns.offset[k])
                             : nothing;
          }
          row_sum += columns.weight[k] * less_offset(float_at(packets[k], TYPE, packed ? c : 0), p);
        }
        sums[c] += as_float(row.y) * row_sum;
      }
    }
    UNROLL for (int c = 0; c < count; ++c) means[c] += sums[c];
  }
}

// Computes and stores `count` channels of a bin, with no need for alignment.
INLINE void pool_elements(int count, Input x, Output y, global const uint* counts, global const uint2* taps, BinJob job,
                          Regions r, Pooling p) {
  float means[MAX_CHANNELS] = {0};
  sum_taps(means, count, false, x, counts, taps, job, r, p);
  UNROLL for (int c = 0; c < count; ++c) {
    if (job.channel + c < p.channels) store_bits(y, TYPE, job.output + c * p.out_channel_stride, finish(means[c], p));
  }
}

// NCHW or NHWC, with a load for each element.
kernel void planes(INPUT(x), OUTPUT(y), Regions r, Pooling p, global const uint* counts, global const uint2* taps) {
  OPEN(x);
  OPEN(y);
  if (get_global_id(0) >= p.items) return;
  pool_elements(PLANES, x, y, counts, taps, job_of(get_global_id(0), PLANES, r, p), r, p);
}

// One work-group for each region, which finds its own taps first. For small problems, whose time is mostly launch
// overhead, this saves the launch of find_taps.
kernel void whole_regions(INPUT(x), OUTPUT(y), Regions r, Pooling p, global uint* counts, global uint2* taps,
                          INPUT(rois)) {
  OPEN(x);
  OPEN(y);
  OPEN(rois);
  const uint roi = get_group_id(0);
  const uint bands = r.y.bins + r.x.bins;
  const uint bins = r.y.bins * r.x.bins;
  for (uint i = get_local_id(0); i < bands; i += get_local_size(0))
    find_band_taps(roi * bands + i, rois, r, counts, taps);
  barrier(CLK_GLOBAL_MEM_FENCE);
  for (uint i = get_local_id(0); i < bins * p.channels; i += get_local_size(0)) {
    pool_elements(1, x, y, counts, taps, job_of((i / bins * r.rois + roi) * bins + i % bins, 1, r, p), r, p);
  }
}

// NHWC with a multiple of WIDTH channels, with a load for each packet.
kernel void pixels(INPUT(x), OUTPUT(y), Regions r, Pooling p, global const uint* counts, global const uint2* taps) {
  OPEN(x);
  OPEN(y);
  const BinJob job = job_of(get_global_id(0), WIDTH, r, p);
  if (get_global_id(0) >= p.items || job.channel >= p.channels) return;
  if (!is_aligned(x, TYPE, WIDTH, 0) || !is_aligned(y, TYPE, WIDTH, 0)) {
    BinJob single = job;
    NO_UNROLL for (int c = 0; c < WIDTH; ++c, ++single.channel, ++single.output) {
      pool_elements(1, x, y, counts, taps, single, r, p);
    }
    return;
  }
  float means[MAX_CHANNELS] = {0};
  sum_taps(means, WIDTH, true, x, counts, taps, job, r, p);
  Packet results = {{0}};
  UNROLL for (int c = 0; c < WIDTH; ++c) put_bits(&results, TYPE, c, finish(means[c], p));
  store_aligned(y, TYPE, WIDTH, job.output, results);
}
