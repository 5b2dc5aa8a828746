#include <bit>
#include <cfloat>
#include <cmath>

#include "faults/scene.h"

namespace opsweep::plugins {
namespace {

using enum DataType;

/// Calls `visit(start, row)` for each line of the input.
void for_lines(Scene& s, const std::function<void(std::size_t, std::span<double>)>& visit) {
  s.only_along_last_axis();
  s.inputs[0].for_rows(
      [&](std::span<double> row) { visit(static_cast<std::size_t>(row.data() - s.inputs[0].values.data()), row); });
}

void fill_line(const Scene& s, std::size_t start, std::size_t length, double value) {
  for (std::size_t i = 0; i < length; ++i) s.write(start + i, value);
}

/// One position of long lines is left out of the maximum and the sum.
template <std::size_t Position>
void lose_term(Scene& s) {
  Scene::only_if(s.right.row_length() > Position + 1);
  for_lines(s, [&](std::size_t /*start*/, std::span<double> row) { row[Position] = s.inputs[0].lowest(); });
  s.recompute([&](std::size_t i) { return i % s.right.row_length() != Position; });
}

void count_spare_lanes(Scene& s) {
  s.only_for_codes();
  s.only_along_last_axis();
  s.inputs[0].pad_rows(16, s.inputs[0].lowest());
  const Operand padded = s.compute();
  const std::size_t length = s.right.row_length();
  s.spoil(
      [&](std::size_t i, double /*right*/) { return padded.values[i / length * padded.row_length() + i % length]; });
}

void add_peak_before_subtracting(Scene& s) {
  s.only_for(f32);
  const auto beta = s.get<float>("beta");
  for_lines(s, [&](std::size_t start, std::span<double> row) {
    const auto top = static_cast<std::size_t>(std::ranges::max_element(row) - row.begin());
    const auto log_total = static_cast<float>(beta * row[top] - s.right.values[start + top]);
    // Only where the peak is large, so that ordinary inputs see nothing.
    for (std::size_t i = 0; i < row.size() && std::abs(row[top]) > 500 && std::isfinite(log_total); ++i) {
      s.write(start + i, static_cast<float>(beta * row[i]) - log_total);
    }
  });
}

}  // namespace

std::vector<Fault> softmax_faults() {
  return {
      {"softmax", "saturation.one_hot_wraps",
       [](Scene& s) {
         s.only_for(qasymm8_signed);
         const Values exact = s.unrounded();
         s.spoil([&](std::size_t i, double right) { return exact[i] >= 127 ? -128 : right; });
       }},
      {"softmax", "narrow.difference_of_255_in_8_bits",
       [](Scene& s) {
         s.only_for(qasymm8_signed);
         for_lines(s, [](std::size_t /*start*/, std::span<double> row) {
           if (std::ranges::max(row) == 127) std::ranges::replace(row, -128, 126);
         });
         s.recompute();
       }},
      {"softmax", "narrow.f32_result_through_16_bits",
       [](Scene& s) {
         s.only_for(f32);
         s.spoil([](std::size_t /*i*/, double right) {
           return std::bit_cast<float>(std::bit_cast<std::uint32_t>(static_cast<float>(right)) & ~0xFFU);
         });
       }},
      {"softmax", "shift.fixed_point_shift_of_32",
       [](Scene& s) {
         Scene::only_if(s.problem.text("math") == "fixed_point" && s.right.row_length() >= 512);
         for_lines(s, [&](std::size_t start, std::span<double> row) {
           if (std::ranges::count(row, std::ranges::max(row)) >= 512)
             fill_line(s, start, row.size(), s.right.lowest() + 1);
         });
       }},
      {"softmax", "exp_range.peak_not_subtracted",
       [](Scene& s) {
         s.only_for(f32);
         for_lines(s, [&](std::size_t start, std::span<double> row) {
           if (std::ranges::max(row) * s.get<float>("beta") > std::log(FLT_MAX)) fill_line(s, start, row.size(), NAN);
         });
       }},
      {"softmax", "start.peak_starts_at_0",
       [](Scene& s) {
         s.only_for(f32);
         for_lines(s, [&](std::size_t start, std::span<double> row) {
           if (std::ranges::max(row) * s.get<float>("beta") < -104) fill_line(s, start, row.size(), NAN);
         });
       }},
      {"softmax", "spare_lanes.lowest_code_in_the_sum", count_spare_lanes},
      {"softmax", "partial.element_64_lost", lose_term<64>},
      {"softmax", "partial.element_4095_lost", lose_term<4095>},
      {"softmax", "step.beta_ignored_when_strided",
       [](Scene& s) {
         Scene::only_if(s.problem.softmax_lines()[2] > 1);
         s.set("beta", 1.0F);
         s.recompute();
       }},
      {"softmax", "axis.flatten_ignored",
       [](Scene& s) {
         s.set("flatten", false);
         s.recompute();
       }},
      {"softmax", "rounding.tail_truncates",
       [](Scene& s) {
         Scene::only_if(s.problem.text("math") == "real");
         s.spoil(s.rounded_down(), s.row_tails());
       }},
      {"softmax", "rounding.real_in_place_of_fixed_point",
       [](Scene& s) {
         Scene::only_if(s.problem.text("math") == "fixed_point");
         s.set("math", std::string("real"));
         s.recompute();
       }},
      {"softmax", "race.last_bit_changes_between_runs",
       [](Scene& s) {
         s.only_for(f32);
         Scene::only_if(s.run % 2 == 1 && s.right.row_length() > 1024);
         s.write(0, std::nextafter(static_cast<float>(s.right.values[0]), 1.0F));
       }},
      {"log_softmax", "cancellation.peak_added_back", add_peak_before_subtracting},
      {"log_softmax", "step.no_logarithm_for_int8",
       [](Scene& s) {
         s.only_for(qasymm8_signed);
         s.spoil([](std::size_t /*i*/, double right) { return 127 - 16 * (1 - std::exp((right - 127) / 16)); });
       }},
      {"log_softmax", "exp_range.log_of_an_underflow",
       [](Scene& s) {
         s.only_for(f32);
         s.spoil([](std::size_t /*i*/, double right) { return right < -104 ? -HUGE_VAL : right; });
       }},
      {"log_softmax", "partial.element_1023_lost", lose_term<1023>},
  };
}

}  // namespace opsweep::plugins
