// transpose: a copy between two strided layouts. It also makes the dense copies of other operators' views.
//
// The two innermost dimensions of ops::CopyTask make a plane, which is cut into patches that fit in the L1 cache.
//   rows      Both sides are contiguous along one dimension, and a row is a memcpy.
//   tiles     They are contiguous along different ones, and squares of 16 bytes a side are transposed in registers.
//   elements  Any layout.
#include "ops/transpose.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/device.h"
#include "core/problem.h"
#include "neon/host.h"
#include "neon/partition.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/transpose.cpp"
#include <hwy/foreach_target.h>

#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

using Dimension = ops::CopyTask::Dimension;

/// Copies a patch, whose sizes are those of the two dimensions.
template <class T>
using CopyPatch = void (*)(const T* from, T* to, Dimension inner, Dimension outer);

template <class T>
void copy_elements(const T* from, T* to, Dimension inner, Dimension outer) {
  for (size_t j = 0; j < outer.size; ++j, from += outer.from, to += outer.to) {
    for (size_t i = 0; i < inner.size; ++i) to[i * inner.to] = from[i * inner.from];
  }
}

template <class T>
void copy_rows(const T* from, T* to, Dimension inner, Dimension outer) {
  for (size_t j = 0; j < outer.size; ++j) std::memcpy(to + j * outer.to, from + j * outer.from, inner.size * sizeof(T));
}

/// Interleaving each vector of the first half with its like in the second, log2(side) times, transposes a square.
template <class T, size_t Side>
HWY_INLINE void transpose_square(const T* from, size_t from_stride, T* to, size_t to_stride) {
  const hn::FixedTag<T, Side> d;
  hn::Vec<decltype(d)> rows[2][Side];
#pragma GCC unroll 16
  for (size_t i = 0; i < Side; ++i) rows[0][i] = hn::LoadU(d, from + i * from_stride);
  constexpr size_t rounds = std::bit_width(Side - 1);
#pragma GCC unroll 4
  for (size_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 8
    for (size_t i = 0; i < Side / 2; ++i) {
      rows[1 - round % 2][2 * i] = hn::InterleaveLower(d, rows[round % 2][i], rows[round % 2][i + Side / 2]);
      rows[1 - round % 2][2 * i + 1] = hn::InterleaveUpper(d, rows[round % 2][i], rows[round % 2][i + Side / 2]);
    }
  }
#pragma GCC unroll 16
  for (size_t i = 0; i < Side; ++i) hn::StoreU(rows[rounds % 2][i], d, to + i * to_stride);
}

/// There is no tail: the last square of each side moves back to overlap the one before.
template <class T>
void copy_tiles(const T* from, T* to, Dimension inner, Dimension outer) {
  constexpr size_t side = 16 / sizeof(T);
  if (inner.size < side || outer.size < side) return copy_elements(from, to, inner, outer);
  for (size_t next_j = 0; next_j < outer.size; next_j += side) {
    const size_t j = std::min(next_j, outer.size - side);
    for (size_t next_i = 0; next_i < inner.size; next_i += side) {
      const size_t i = std::min(next_i, inner.size - side);
      transpose_square<T, side>(from + i * inner.from + j, inner.from, to + j * outer.to + i, outer.to);
    }
  }
}

/// A patch is up to `width` elements of the inner dimension, by as many of the outer as make 16 KiB.
template <class T>
Kernel build(std::vector<Dimension> dimensions, const Host& host, CopyPatch<T> copy, size_t width) {
  dimensions.resize(std::max<size_t>(dimensions.size(), 2), {1, 0, 0});
  width = std::min(width, dimensions[0].size);
  const std::array<size_t, 2> patch{width, std::max<size_t>(16384 / sizeof(T) / width, 1)};
  std::vector<Dimension> grid = dimensions;
  size_t patches = 1;
  for (size_t d = 0; d < grid.size(); ++d) {
    if (d < 2) grid[d] = {ceil_div(grid[d].size, patch.at(d)), grid[d].from * patch.at(d), grid[d].to * patch.at(d)};
    patches *= grid[d].size;
  }
  const Partition partition(host, patches, width * std::min(patch[1], dimensions[1].size));
  return [=](const Arguments& arguments) {
    partition.run([&](size_t begin, size_t end, size_t /*part*/) {
      for (size_t index = begin; index < end; ++index) {
        const T* from = arguments.inputs[0].host<const T>();
        T* to = arguments.output.host<T>();
        std::array plane{dimensions[0], dimensions[1]};
        for (size_t d = 0, rest = index; d < grid.size(); rest /= grid[d++].size) {
          const size_t at = rest % grid[d].size;
          from += at * grid[d].from;
          to += at * grid[d].to;
          if (d < 2) plane[d].size = std::min(patch[d], plane[d].size - at * patch[d]);
        }
        copy(from, to, plane[0], plane[1]);
      }
    });
  };
}

template <class T>
Variants copy_variants(const ops::CopyTask& task, const Host& host) {
  Variants variants;
  const auto offer = [&](const char* name, CopyPatch<T> copy, size_t width) {
    variants.push_back(
        {name, [=, &host, dimensions = task.dimensions] { return build<T>(dimensions, host, copy, width); }});
  };
  if (task.has_rows()) offer("rows", copy_rows<T>, 65536);
  if (task.tiled()) offer("tiles", copy_tiles<T>, 64);
  offer("elements", copy_elements<T>, 64);
  return variants;
}

}  // namespace

Variants transpose(const Problem& problem, const Host& host) {
  const ops::CopyTask task(problem);
  switch (size_of(problem.output.dtype)) {
    case 1: return copy_variants<uint8_t>(task, host);
    case 2: return copy_variants<uint16_t>(task, host);
    case 4: return copy_variants<uint32_t>(task, host);
    default: throw Unsupported("the CPU copy takes elements of 1, 2 or 4 bytes");
  }
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
