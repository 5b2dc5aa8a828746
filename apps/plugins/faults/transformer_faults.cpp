// Faults of rope, glu, cast, transpose and gather, and of the later parameters of other operators.
#include <opsweep/element.h>

#include <cmath>

#include "faults/scene.h"

namespace opsweep::plugins {
namespace {

void change_positions(Scene& s, const std::function<double(double)>& change) {
  s.input("positions").map(change);
  s.recompute();
}

void cast_through(Scene& s, DataType from, DataType to, const std::function<double(double)>& first) {
  s.only_for(from);
  Scene::only_if(s.right.info.dtype == to);
  s.inputs[0].map(first);
  s.recompute();
}

double truncated_to_bf16(double x) {
  return std::isnan(x) ? x : std::bit_cast<float>(std::bit_cast<std::uint32_t>(static_cast<float>(x)) & 0xFFFF0000U);
}

void change_indices(Scene& s, const std::function<double(double index, double length)>& change) {
  const auto axis = static_cast<std::size_t>(s.problem.axis(s.problem.integer("axis")));
  s.input("indices").map(
      [&](double index) { return change(index, static_cast<double>(s.inputs[0].info.shape[axis])); });
  s.recompute();
}

}  // namespace

std::vector<Fault> transformer_faults() {
  return {
      {"rope", "parameter.interleaved_ignored", [](Scene& s) { s.compute_with("interleaved", false); }},
      {"rope", "parameter.base_ignored", [](Scene& s) { s.compute_with("base", 10000.0F); }},
      {"rope", "formula.frequencies_from_the_whole_head",
       [](Scene& s) {
         const auto share =
             static_cast<float>(s.get<std::int64_t>("rotary_dim")) / static_cast<float>(s.right.row_length());
         Scene::only_if(share > 0);
         s.compute_with("base", std::pow(s.get<float>("base"), share));
       }},
      {"rope", "narrow.position_in_f16",
       [](Scene& s) {
         change_positions(
             s, [](double position) { return position < 65504 ? rounded_to(DataType::f16, position) : position; });
       }},
      {"rope", "narrow.position_in_16_bits",
       [](Scene& s) {
         change_positions(s, [](double position) { return position > 100000 ? std::fmod(position, 65536) : position; });
       }},
      {"rope", "layout.first_batch_gives_all_positions",
       [](Scene& s) {
         Operand& positions = s.input("positions");
         for (std::size_t i = 0; i < positions.values.size(); ++i)
           positions.values[i] = positions.values[i % positions.row_length()];
         s.recompute();
       }},
      {"rope", "memory.unturned_elements_unwritten",
       [](Scene& s) {
         const auto turned = static_cast<std::size_t>(s.get<std::int64_t>("rotary_dim"));
         s.unwrite([&](std::size_t i) { return turned > 0 && i % s.right.row_length() >= turned; });
       }},

      {"glu", "formula.gate_and_input_swapped",
       [](Scene& s) {
         std::swap(s.inputs[0], s.inputs[1]);
         s.recompute();
       }},
      {"glu", "formula.gelu_in_its_tanh_form",
       [](Scene& s) {
         s.only_for("gelu");
         s.only_for(DataType::bf16);
         s.compute_with("fn", std::string("gelu_tanh"));
       }},

      {"cast", "rounding.bf16_truncated",
       [](Scene& s) { cast_through(s, DataType::f32, DataType::bf16, truncated_to_bf16); }},
      {"cast", "rounding.ties_away_from_zero",
       [](Scene& s) {
         cast_through(s, DataType::f16, DataType::f8_e5m2, [&](double x) {
           s.inputs[0].info.dtype = DataType::f32;
           return x * (1 + 0x1p-20);
         });
       }},
      {"cast", "rounding.twice_through_f16",
       [](Scene& s) {
         cast_through(s, DataType::f32, DataType::f8_e4m3, [](double x) { return rounded_to(DataType::f16, x); });
       }},
      {"cast", "special.subnormals_of_f16_flushed",
       [](Scene& s) {
         cast_through(s, DataType::f32, DataType::f16, [](double x) { return std::abs(x) < 0x1p-14 ? x * 0 : x; });
       }},
      {"cast", "special.nan_saturated",
       [](Scene& s) {
         cast_through(s, DataType::bf16, DataType::f8_e4m3, [](double x) { return std::isnan(x) ? 448 : x; });
       }},
      {"cast", "special.sign_of_zero_lost",
       [](Scene& s) {
         for (std::size_t i = 0; i < s.right.values.size(); ++i) {
           if (s.right.values[i] == 0) s.write(i, 0);
         }
       }},
      {"cast", "parameter.saturate_ignored", [](Scene& s) { s.compute_with("saturate", true); }},

      {"transpose", "formula.inverse_order",
       [](Scene& s) {
         const auto axes = s.get<Shape>("axes");
         Shape inverse(axes.size());
         for (std::size_t d = 0; d < axes.size(); ++d)
           inverse[static_cast<std::size_t>(s.problem.axis(static_cast<int>(axes[d])))] = static_cast<std::int64_t>(d);
         s.compute_with("axes", inverse);
       }},
      {"transpose", "tail.last_partial_tile_unwritten", [](Scene& s) { s.unwrite(s.row_tails()); }},
      {"gather", "index.out_of_range_clamped",
       [](Scene& s) {
         change_indices(s, [](double index, double length) { return std::clamp(index, -length, length - 1); });
       }},
      {"gather", "index.negative_gives_zeros",
       [](Scene& s) { change_indices(s, [](double index, double length) { return index < 0 ? length : index; }); }},
      {"gather", "index.in_16_bits",
       [](Scene& s) {
         change_indices(s,
                        [](double index, double length) { return index < length ? std::fmod(index, 65536) : index; });
       }},

      {"activation", "formula.gelu_tanh_is_gelu",
       [](Scene& s) {
         s.only_for("gelu_tanh");
         s.compute_with("fn", std::string("gelu"));
       }},
      {"pool2d", "parameter.count_padding_ignored", [](Scene& s) { s.compute_with("count_padding", false); }},
      {"binary", "memory.in_place_input_read_again",
       [](Scene& s) {
         Scene::only_if(s.get<bool>("in_place"));
         s.inputs[0].values = s.right.values;
         s.recompute(s.tail());
       }},
  };
}

}  // namespace opsweep::plugins
