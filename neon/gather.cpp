// gather: a copy of each slice that is picked. Rows of a block format go through the unpacking that matmul uses, with
// a block in each lane.
#include "ops/gather.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/device.h"
#include "core/problem.h"
#include "neon/host.h"
#include "neon/partition.h"
#include "neon/weight_panels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/gather.cpp"
#include <hwy/foreach_target.h>

#include "neon/simd/simd.h"
#include "neon/weight_formats.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

/// Turns `count` stored elements into the output's.
using MoveSlice = void (*)(const std::byte* from, size_t count, std::byte* to, DataType type);

void copy_slice(const std::byte* from, size_t count, std::byte* to, DataType type) {
  std::memcpy(to, from, count * size_of(type));
}

template <class Format>
void decode_slice(const std::byte* from, size_t count, std::byte* to, DataType type) {
  constexpr size_t most_words = 53;
  const ops::BlockWords block = ops::block_words(type);
  const size_t block_elements = block.slices * ops::slice_elements;
  alignas(cache_line_bytes) std::array<std::byte, 4 * most_words * lanes> panel_block{};
  alignas(cache_line_bytes) std::array<float, ops::slice_elements * lanes> weights;
  const PanelView panel{panel_block.data(), nullptr, 0};
  for (size_t first = 0; first < count; first += lanes * block_elements) {
    const size_t blocks = std::min(lanes, (count - first) / block_elements);
    for (size_t lane = 0; lane < blocks; ++lane, from += block.bytes())
      place_block(type, from, lane, lanes, panel_block.data());
    for (size_t slice = 0; slice < block.slices; ++slice) {
      const Format format{{panel, 0, slice}};
#pragma GCC unroll 1
      for (size_t k = 0; k < ops::slice_elements; k += 4) {
        const Scaling scaling = format.scaling(k / Format::run_length);
        const Ints codes = format.codes(k / 4);
        for (size_t byte = 0; byte < 4; ++byte)
          store(weight_of<Format>(codes, byte, scaling), &weights[(k + byte) * lanes]);
      }
      for (size_t lane = 0; lane < blocks; ++lane) {
        float* out = reinterpret_cast<float*>(to) + first + lane * block_elements + slice * ops::slice_elements;
        for (size_t k = 0; k < ops::slice_elements; ++k) out[k] = weights[k * lanes + lane];
      }
    }
  }
}

Kernel build(const Problem& problem, const Host& host) {
  const ops::GatherTask task(problem);
  const DataType type = problem.inputs[0].dtype;
  const MoveSlice move = is_block_format(type)
                             ? with_block_format(type, []<class Format>() { return &decode_slice<Format>; })
                             : copy_slice;
  const size_t slices = task.input.outer * task.picks;
  const size_t stored_bytes = problem.inputs[0].bytes() / (task.input.outer * task.input.length);
  const size_t result_bytes = problem.output.bytes() / slices;
  const Partition partition(host, slices, task.input.inner);
  return [=](const Arguments& arguments) {
    partition.run([&](size_t begin, size_t end, size_t /*part*/) {
      for (size_t slice = begin; slice < end; ++slice) {
        const std::int64_t given = arguments.inputs[1].host<const int32_t>()[slice % task.picks];
        // An index that is still negative wraps to a huge one.
        const size_t index = static_cast<size_t>(given) + (given < 0 ? task.input.length : 0);
        std::byte* to = arguments.output.host<std::byte>() + slice * result_bytes;
        if (index < task.input.length) {
          move(arguments.inputs[0].host<const std::byte>() +
                   (slice / task.picks * task.input.length + index) * stored_bytes,
               task.input.inner, to, type);
        } else {
          std::memset(to, 0, result_bytes);
        }
      }
    });
  };
}

}  // namespace

Variants gather(const Problem& problem, const Host& host) {
  return {{"slices", [&] { return build(problem, host); }}};
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
