// An item sums the taps of one bin for several channels. Items go through every region before the next channels,
// so that overlapping regions meet in the cache. Options: TYPE; PLANES and WIDTH, an item's channels in each kernel.
#include "divisor.cl"
#include "packets.cl"
#include "roi_taps.cl"

#define COLUMNS_IN_FLIGHT 4
#define MOST_CHANNELS (PLANES > WIDTH ? PLANES : WIDTH)

typedef struct {
  uint items;
  uint channels;
  uint channel_stride;
  uint out_channel_stride;
  uint out_bin_stride;
  uint neighbours_log2;  // Neighbouring items that share a bin.
  Divisor bins_across;
  Divisor bins_down;
  Divisor rois;
  float zero;
  float factor;
  float out_offset;
} Pooling;

typedef struct {
  uint channel;
  uint output;
  uint row_side;
  uint column_side;
} Job;

INLINE Job job_of(uint item, uint channels_per_item, Regions r, Pooling p) {
  const uint bin = item >> p.neighbours_log2;
  const uint bin_row = quotient(bin, p.bins_across);
  const uint region = quotient(bin_row, p.bins_down);
  const uint strip = quotient(region, p.rois);
  const uint across = bin - bin_row * r.x.bins;
  const uint down = bin_row - region * r.y.bins;
  const uint roi = region - strip * r.rois;
  const uint channel = (item + ((strip - bin) << p.neighbours_log2)) * channels_per_item;
  const uint sides = roi * (r.y.bins + r.x.bins);
  const Job job = {channel,
                   (r.first_roi + roi) * p.channels * r.y.bins * r.x.bins + channel * p.out_channel_stride +
                       (down * r.x.bins + across) * p.out_bin_stride,
                   sides + down, sides + r.y.bins + across};
  return job;
}

// A few neighbouring taps of a bin's columns. Those past the last have a weight of 0, and are not read.
typedef struct {
  uint offset[COLUMNS_IN_FLIGHT];
  float weight[COLUMNS_IN_FLIGHT];
} Columns;

INLINE Columns load_columns(global const uint2* taps, uint first, uint count, Job job, Regions r) {
  Columns columns;
  UNROLL for (int k = 0; k < COLUMNS_IN_FLIGHT; ++k) {
    const uint2 tap = first + k < count ? taps[(first + k) * all_sides(r) + job.column_side] : (uint2)0;
    columns.offset[k] = tap.x;
    columns.weight[k] = as_float(tap.y);
  }
  return columns;
}

INLINE float real_steps(float stored, Pooling p) { return IS_FLOAT(TYPE) ? stored : stored - p.zero; }

INLINE uint result_bits(float mean, Pooling p) {
  return float_to_bits(IS_FLOAT(TYPE) ? mean : mean * p.factor + p.out_offset, TYPE);
}

// Adds `count` channels of a job to `means`. They are read as one aligned packet for each pixel if `packed`.
INLINE void sum_taps(float* means, int count, bool packed, Input x, global const uint* counts, global const uint2* taps,
                     Job job, Regions r, Pooling p) {
  const uint row_count = counts[job.row_side];
  const uint column_count = counts[job.column_side];
  for (uint first = 0; first < column_count; first += COLUMNS_IN_FLIGHT) {
    const Columns columns = load_columns(taps, first, column_count, job, r);
    float sums[MOST_CHANNELS] = {0};
    for (uint i = 0; i < row_count; ++i) {
      const uint2 row = taps[i * all_sides(r) + job.row_side];
      Packet packets[COLUMNS_IN_FLIGHT];
      UNROLL for (int c = 0; c < count; ++c) {
        // Spare channels repeat the last.
        const uint start = row.x + min(job.channel + c, p.channels - 1) * p.channel_stride;
        float row_sum = 0;
        UNROLL for (int k = 0; k < COLUMNS_IN_FLIGHT; ++k) {
          if (!packed || c == 0) {
            const Packet nothing = {{0}};
            packets[k] = k == 0 || first + k < column_count
                             ? load_aligned(x, TYPE, packed ? count : 1, start + columns.offset[k])
                             : nothing;
          }
          row_sum += columns.weight[k] * real_steps(float_at(packets[k], TYPE, packed ? c : 0), p);
        }
        sums[c] += as_float(row.y) * row_sum;
      }
    }
    UNROLL for (int c = 0; c < count; ++c) means[c] += sums[c];
  }
}

INLINE void pool_elements(int count, Input x, Output y, global const uint* counts, global const uint2* taps, Job job,
                          Regions r, Pooling p) {
  float means[MOST_CHANNELS] = {0};
  sum_taps(means, count, false, x, counts, taps, job, r, p);
  UNROLL for (int c = 0; c < count; ++c) {
    if (job.channel + c < p.channels)
      store_bits(y, TYPE, job.output + c * p.out_channel_stride, result_bits(means[c], p));
  }
}

// Either layout, an element at a time.
kernel void planes(INPUT(x), OUTPUT(y), Regions r, Pooling p, global const uint* counts, global const uint2* taps) {
  OPEN(x);
  OPEN(y);
  if (get_global_id(0) >= p.items) return;
  pool_elements(PLANES, x, y, counts, taps, job_of(get_global_id(0), PLANES, r, p), r, p);
}

// A group for each region, which finds its own taps first: with little to do, a second launch costs the most.
kernel void whole_regions(INPUT(x), OUTPUT(y), Regions r, Pooling p, global uint* counts, global uint2* taps,
                          INPUT(rois)) {
  OPEN(x);
  OPEN(y);
  OPEN(rois);
  const uint roi = get_group_id(0);
  const uint sides = r.y.bins + r.x.bins;
  const uint bins = r.y.bins * r.x.bins;
  for (uint i = get_local_id(0); i < sides; i += get_local_size(0)) find_side(roi * sides + i, rois, r, counts, taps);
  barrier(CLK_GLOBAL_MEM_FENCE);
  for (uint i = get_local_id(0); i < bins * p.channels; i += get_local_size(0)) {
    pool_elements(1, x, y, counts, taps, job_of((i / bins * r.rois + roi) * bins + i % bins, 1, r, p), r, p);
  }
}

// NHWC, with a multiple of WIDTH channels.
kernel void pixels(INPUT(x), OUTPUT(y), Regions r, Pooling p, global const uint* counts, global const uint2* taps) {
  OPEN(x);
  OPEN(y);
  const Job job = job_of(get_global_id(0), WIDTH, r, p);
  if (get_global_id(0) >= p.items || job.channel >= p.channels) return;
  if (!is_aligned(x, TYPE, WIDTH, 0) || !is_aligned(y, TYPE, WIDTH, 0)) {
    Job single = job;
    _Pragma("unroll 1") for (int c = 0; c < WIDTH; ++c, ++single.channel, ++single.output) {
      pool_elements(1, x, y, counts, taps, single, r, p);
    }
    return;
  }
  float means[MOST_CHANNELS] = {0};
  sum_taps(means, WIDTH, true, x, counts, taps, job, r, p);
  Packet results = {{0}};
  UNROLL for (int c = 0; c < WIDTH; ++c) put_bits(&results, TYPE, c, result_bits(means[c], p));
  store_aligned(y, TYPE, WIDTH, job.output, results);
}
