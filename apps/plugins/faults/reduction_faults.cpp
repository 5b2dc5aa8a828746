#include <cmath>

#include "faults/scene.h"

namespace opsweep::plugins {
namespace {

using enum DataType;

/// Writes `value(row, right)` for each line of a reduction along the last axis.
void spoil_by_line(Scene& s, const std::function<double(std::span<const double>, double)>& value) {
  s.only_along_last_axis();
  const std::size_t length = s.inputs[0].row_length();
  s.spoil([&](std::size_t i, double right) { return value({&s.inputs[0].values[i * length], length}, right); });
}

void round_after_each_axis(Scene& s) {
  s.only_for("mean");
  s.only_for_codes();
  s.set("keep_dims", true);
  for (const std::int64_t axis : s.get<Shape>("axes")) {
    s.set("axes", Shape{axis});
    s.inputs[0] = s.compute();
  }
  s.spoil(s.inputs[0].values);
}

/// As pmaddubsw does: the sum of two neighbouring products stops at 16 bits. Here, of the first two only.
void saturate_a_pair(Scene& s) {
  const Operand& a = s.inputs[0];
  const Operand& b = s.inputs[1];
  const std::size_t depth = a.row_length();
  const std::size_t columns = s.right.row_length();
  Scene::only_if(s.right.info.dtype == s32 && depth >= 2 && b.info.shape.size() == 2 && a.info.dtype == qasymm8);
  const auto weight = [&](std::size_t k, std::size_t column) {
    return b.values[s.get<bool>("transpose_weights") ? column * depth + k : k * columns + column];
  };
  s.spoil([&](std::size_t i, double right) {
    const double* row = &a.values[i / columns * depth];
    const double pair = row[0] * weight(0, i % columns) + row[1] * weight(1, i % columns);
    return right - pair + std::clamp(pair, -32768.0, 32767.0);
  });
}

}  // namespace

std::vector<Fault> reduce_faults() {
  return {
      {"reduce", "start.max_starts_at_0",
       [](Scene& s) {
         s.only_for("max");
         s.only_for(f32);
         s.spoil([](std::size_t /*i*/, double right) { return right < 0 && std::isfinite(right) ? 0 : right; });
       }},
      {"reduce", "spare_lanes.zero_in_a_minimum",
       [](Scene& s) {
         s.only_for("min");
         s.only_along_last_axis();
         Scene::only_if(s.inputs[0].row_length() > 16);
         s.inputs[0].pad_rows(16, 0);
         s.recompute();
       }},
      {"reduce", "tie.last_index_wins",
       [](Scene& s) {
         s.only_for("argmax");
         s.only_for(f32);
         spoil_by_line(s, [](std::span<const double> row, double right) {
           // Only between vectors, where a kernel merges its lanes.
           const auto first = static_cast<std::size_t>(right);
           for (std::size_t i = first / 16 * 16 + 16; i < row.size(); ++i)
             right = row[i] == row[first] ? static_cast<double>(i) : right;
           return right;
         });
       }},
      {"reduce", "narrow.f16_sum_in_half",
       [](Scene& s) {
         s.only_for("mean");
         s.only_for(f16);
         spoil_by_line(s, [](std::span<const double> row, double right) {
           return std::abs(right) * static_cast<double>(row.size()) > 65520 && row.size() > 4096 ? right * HUGE_VAL
                                                                                                 : right;
         });
       }},
      {"reduce", "narrow.f32_sum_in_one_chain",
       [](Scene& s) {
         s.only_for("sum");
         s.only_for(f32);
         spoil_by_line(s, [](std::span<const double> row, double right) {
           const auto add = [](float sum, double x) { return sum + static_cast<float>(x); };
           return std::isfinite(right) ? std::accumulate(row.begin(), row.end(), 0.0F, add) : right;
         });
       }},
      {"reduce", "partial.element_1024_lost",
       [](Scene& s) {
         s.only_for("sum");
         s.only_for(f32);
         spoil_by_line(s, [](std::span<const double> row, double right) {
           return row.size() > 1024 ? right - row[1024] : right;
         });
       }},
      {"reduce", "partial.element_255_lost_from_max",
       [](Scene& s) {
         s.only_for("max");
         s.only_along_last_axis();
         Scene::only_if(s.inputs[0].row_length() > 256);
         s.inputs[0].for_rows([](std::span<double> row) { row[255] = row[254]; });
         s.recompute();
       }},
      {"reduce", "offset.counted_once_in_a_sum",
       [](Scene& s) {
         s.only_for("sum");
         s.only_for_codes();
         const Quantization qinfo = s.inputs[0].info.qinfo;
         const double step = static_cast<double>(qinfo.scale) / s.right.info.qinfo.scale;
         spoil_by_line(s, [&](std::span<const double> row, double right) {
           return right + static_cast<double>(row.size() - 1) * qinfo.offset * step;
         });
       }},
      {"reduce", "rounding.after_each_axis_of_a_mean", round_after_each_axis},
      {"reduce", "axis.counted_from_the_other_end",
       [](Scene& s) {
         auto axes = s.get<Shape>("axes");
         for (std::int64_t& axis : axes) axis = -1 - axis;
         s.set("axes", axes);
         s.recompute();
       }},
      {"reduce", "step.min_drops_nan",
       [](Scene& s) {
         s.only_for("min");
         s.inputs[0].map([](double x) { return std::isnan(x) ? HUGE_VAL : x; });
         s.recompute();
       }},
      {"reduce", "saturation.s32_sum_does_not_wrap",
       [](Scene& s) {
         s.only_for("sum");
         s.only_for(s32);
         spoil_by_line(s, [](std::span<const double> row, double /*right*/) {
           return std::accumulate(row.begin(), row.end(), 0.0);
         });
       }},
  };
}

std::vector<Fault> product_faults() {
  return {
      {"matmul", "narrow.pair_of_products_in_16_bits", saturate_a_pair},
      {"matmul", "tail.last_of_an_odd_depth_lost",
       [](Scene& s) {
         Operand& a = s.inputs[0];
         Scene::only_if(a.row_length() > 64 && a.row_length() % 2 == 1);
         a.for_rows([&](std::span<double> row) { row.back() = a.info.qinfo.offset; });
         s.recompute();
       }},
      {"matmul", "offset.weights_offset_added",
       [](Scene& s) {
         s.input("weights").info.qinfo.offset *= -1;
         s.recompute(s.row_tails());
       }},
      {"matmul", "axis.first_batch_of_weights_for_all",
       [](Scene& s) {
         Operand& weights = s.input("weights");
         const std::size_t matrix = s.inputs[0].row_length() * s.right.row_length();
         for (std::size_t i = matrix; i < weights.values.size(); ++i) weights.values[i] = weights.values[i % matrix];
         s.recompute();
       }},
      {"matmul", "rounding.double_for_single",
       [](Scene& s) {
         Scene::only_if(s.problem.text("rounding") == "single");
         s.set("rounding", std::string("double"));
         s.recompute();
       }},
  };
}

}  // namespace opsweep::plugins
