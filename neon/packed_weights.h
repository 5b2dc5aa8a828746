// Rearranges a product's weights into the order in which a tile reads them. product_loops.h defines the terms.
//
// With its columns rounded up to whole vectors, a panel is
//
//   [column]                          the 32-bit value that each sum starts from
//   [run][unit in run][column][term]  the weights, less their offset; the last index has ProductKernels::unit values
//
// and is 0 wherever rounding up has added to it. For matrices, each `lanes` columns have their weights apart. A set is
// all the panels: a batched matmul may have one for each image.
#pragma once

#include <opsweep/element.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <span>
#include <vector>

#include "core/arithmetic.h"
#include "neon/product_loops.h"
#include "neon/scratch.h"
#include "ops/product.h"

namespace opsweep::cpu {

/// The runs that make up a window, in the order of the weights.
struct Runs {
  Runs(const ops::ProductTask& task, const ProductKernels& kernels) {
    // Without groups or dilation, a whole row of the window is contiguous. Otherwise each tap is a run, or each unit of
    // interleaved taps.
    const bool whole_rows = task.groups == 1 && task.x.dilation == 1;
    const std::size_t taps = whole_rows ? task.x.taps : kernels.depthwise ? kernels.unit : 1;
    length = taps * task.group_inputs;
    for (std::size_t i = 0; i < task.y.taps; ++i) {
      for (std::size_t j = 0; j < task.x.taps; j += taps) {
        offsets.push_back((i * task.y.dilation * task.x.padded() + j * task.x.dilation) * task.in_channels());
      }
    }
    stretch = kernels.has_matrices() ? task.depth() : kernels.depthwise ? task.x.taps : length;
    padded_stretch =
        round_up(stretch, kernels.has_matrices() ? kernels.matrices.step_bytes / kernels.weight_bytes : kernels.unit);
    padded_depth = task.depth() / stretch * padded_stretch;
  }

  std::vector<std::size_t> offsets;  ///< From the window's first element, in a packed band.
  std::size_t length;
  std::size_t stretch;  ///< The weights that are rounded up together, with zeros. As a rule it is a run.
  std::size_t padded_stretch;
  std::size_t padded_depth;
};

struct Panel {
  std::size_t channel;  ///< The output channel of its first column.
  std::size_t columns;
  std::size_t input_channel;  ///< The first that it reads.
  std::size_t byte_offset;    ///< In its set of weights.
};

/// The panels, and each output channel's bias, multiplier and shift.
class PackedWeights {
 public:
  /// Allocates, but does not pack. Both arguments must outlive this.
  PackedWeights(const ops::ProductTask& task, const ProductKernels& kernels)
      : runs(task, kernels),
        task_(task),
        kernels_(kernels),
        set_bytes_(lay_out_panels()),
        packed_(task.weight_sets, set_bytes_),
        output_stage_(3, task.out_channels()),
        column_(task.depth()) {}

  /// `data` has the host address of each input of the problem.
  void pack(std::span<const void* const> data) {
    read_output_stage(data);
    for (std::size_t set = 0; set < task_.weight_sets; ++set) {
      for (const Panel& panel : panels) {
        for (std::size_t column = 0; column < panel.columns; ++column) pack_column(data[1], set, panel, column);
      }
    }
  }

  /// From the first `count` inputs of a run.
  void pack(const Arguments& arguments, std::size_t count) {
    std::array<const void*, max_inputs> data{};
    for (std::size_t i = 0; i < count; ++i) data[i] = arguments.inputs[i].host<const std::byte>();
    pack(data);
  }

  [[nodiscard]] std::size_t set_bytes() const { return set_bytes_; }
  [[nodiscard]] std::byte* data(std::size_t set, const Panel& panel) const { return packed_[set] + panel.byte_offset; }
  /// About as much as the panel, from its end on.
  [[nodiscard]] std::span<const std::byte> after(std::size_t set, const Panel& panel) const {
    const std::size_t bytes = panels.size() > 1 ? panels[1].byte_offset : set_bytes_;
    const std::size_t end = std::min(panel.byte_offset + bytes, set_bytes_);
    return {packed_[set] + end, std::min(bytes, set_bytes_ - end)};
  }
  [[nodiscard]] std::int32_t* biases() const { return output_stage_[0]; }
  [[nodiscard]] std::int32_t* multipliers() const { return output_stage_[1]; }
  [[nodiscard]] std::int32_t* shifts() const { return output_stage_[2]; }

  /// What the output stage needs for `pixels` rows of a panel's sums.
  [[nodiscard]] StripOutput output_of(const Panel& panel, const void* sums, std::size_t pixels, void* output) const {
    return {task_,
            sums,
            pixels,
            panel.columns,
            round_up(panel.columns, kernels_.lanes),
            biases() + panel.channel,
            multipliers() + panel.channel,
            shifts() + panel.channel,
            output};
  }
  [[nodiscard]] FinishStrip finish() const { return starts_from_bias ? kernels_.finish_biased : kernels_.finish; }

  Runs runs;
  std::vector<Panel> panels;
  bool starts_from_bias = false;  ///< The sums start from their biases, and take ProductKernels::finish_biased.

 private:
  void read_output_stage(std::span<const void* const> data) {
    starts_from_bias = true;
    for (std::size_t channel = 0; channel < task_.out_channels(); ++channel) {
      const ops::ChannelStage stage = task_.channel_stage(data, channel);
      biases()[channel] = stage.bias;
      multipliers()[channel] = stage.multiplier;
      shifts()[channel] = stage.shift;
      starts_from_bias =
          starts_from_bias && task_.bias_fits(stage, INT32_MAX) && (stage.shift > 0 || !task_.quantized());
    }
  }

  /// Fills `panels`, and returns the bytes in a set. A panel's columns share their inputs, so it lies within one group,
  /// unless the form is depthwise.
  std::size_t lay_out_panels() {
    const std::size_t column_bytes = sizeof(std::int32_t) + runs.padded_depth * kernels_.weight_bytes;
    const std::size_t shared_columns = kernels_.depthwise ? task_.out_channels() : task_.group_outputs;
    std::size_t bytes = 0;
    for (std::size_t channel = 0; channel < task_.out_channels(); channel += panels.back().columns) {
      const std::size_t columns = std::min(kernels_.panel_columns, shared_columns - channel % shared_columns);
      panels.push_back({channel, columns, channel / task_.group_outputs * task_.group_inputs, bytes});
      bytes += round_up(columns, kernels_.lanes) * column_bytes;
    }
    return bytes;
  }

  void pack_column(const void* weights, std::size_t set, const Panel& panel, std::size_t column) {
    task_.read_weights(weights, set, panel.channel + column, column_.data());
    const std::size_t side = kernels_.by_columns ? task_.x.taps : 0;
    for (std::size_t i = 0; i < side; ++i) {
      for (std::size_t j = 0; j < i; ++j) std::swap(column_[i * side + j], column_[j * side + i]);
    }
    // The depthwise form has so few weights that it keeps them as float32 whatever their type.
    if (kernels_.weight_bytes == sizeof(float) && size_of(task_.weights.dtype) == 2) {
      for (std::int32_t& weight : column_) {
        const auto bits = static_cast<std::uint16_t>(weight);
        weight = std::bit_cast<std::int32_t>(static_cast<float>(load_element(task_.weights.dtype, &bits, 0)));
      }
    }
    const std::size_t width = round_up(panel.columns, kernels_.lanes);
    std::byte* const start = data(set, panel);
    std::byte* const terms = start + width * sizeof(std::int32_t);
    switch (kernels_.weight_bytes) {
      case 1: scatter(reinterpret_cast<std::int8_t*>(terms), width, column); break;
      case 2: scatter(reinterpret_cast<std::int16_t*>(terms), width, column); break;
      case 4: scatter(reinterpret_cast<std::int32_t*>(terms), width, column); break;
      default: std::abort();  // No form has such weights.
    }
    // Inputs packed as bytes are each too large by `packed_zero`. That adds packed_zero * (the sum of the weights) to
    // every sum, so the start takes it away. The arithmetic is unsigned so as to wrap, as the accumulators do.
    auto initial_sum = static_cast<std::uint32_t>(starts_from_bias ? biases()[panel.channel + column] : 0);
    const auto zero = static_cast<std::uint32_t>(kernels_.packed_zero);
    for (const std::int32_t weight : column_) initial_sum -= zero * static_cast<std::uint32_t>(weight);
    const std::size_t period = kernels_.complement_period;
    for (std::size_t k = 0; period > 0 && k < column_.size(); ++k)
      initial_sum -= k % period >= period / 2 ? static_cast<std::uint32_t>(column_[k]) : 0;
    std::memcpy(start + column * sizeof(initial_sum), &initial_sum, sizeof(initial_sum));
  }

  /// Writes `column_` to its places in a panel of `width` columns.
  template <class Element>
  void scatter(Element* to, std::size_t width, std::size_t column) const {
    const std::size_t unit = kernels_.unit;
    const std::size_t together = kernels_.has_matrices() ? kernels_.lanes : width;
    to += column / together * together * runs.padded_depth + column % together * unit;
    for (std::size_t first = 0; first < column_.size(); first += runs.stretch) {
      for (std::size_t k = 0; k < runs.stretch; k += unit, to += together * unit) {
        for (std::size_t i = 0; i < std::min(unit, runs.stretch - k); ++i)
          to[i] = static_cast<Element>(column_[first + k + i]);
      }
    }
  }

  const ops::ProductTask& task_;
  const ProductKernels& kernels_;
  std::size_t set_bytes_;
  Scratch<std::byte> packed_;
  Scratch<std::int32_t> output_stage_;  ///< Three arrays: biases, multipliers and shifts.
  std::vector<std::int32_t> column_;    ///< The weights of the column being packed. A float is held as its bits.
};

}  // namespace opsweep::cpu
