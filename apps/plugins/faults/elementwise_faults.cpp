#include <cmath>
#include <cstring>

#include "faults/scene.h"

namespace opsweep::plugins {
namespace {

using enum DataType;

/// Writes `value(input, right)` to each element.
void spoil_by_input(const Scene& s, const std::function<double(double, double)>& value) {
  s.spoil([&](std::size_t i, double right) { return value(s.inputs[0].values[i], right); });
}

double one_step_off(const Scene& s, double code) {
  return code + (code == code_range(s.right.info.dtype).highest ? -1 : 1);
}

void use_first_channel(Scene& s, std::string_view input) {
  Operand& channels = s.input(input);
  std::ranges::fill(channels.values, channels.values.front());
  s.recompute();
}

/// quantize, with `code(x / scale, offset)` for each exact tie.
void round_ties(Scene& s, double (*code)(double, int)) {
  s.only_for(f32);
  Scene::only_if(s.inputs.size() == 1);
  const Quantization qinfo = s.right.info.qinfo;
  spoil_by_input(s, [&](double x, double right) {
    return std::abs(std::fmod(x / qinfo.scale, 1)) == 0.5 ? code(x / qinfo.scale, qinfo.offset) : right;
  });
}

}  // namespace

std::vector<Fault> activation_faults() {
  return {
      {"activation", "exp_range.tanh_overflows",
       [](Scene& s) {
         s.only_for("tanh");
         s.only_for(f32);
         spoil_by_input(
             s, [&](double x, double right) { return std::isfinite(x) && x * s.get<float>("b") > 44.4 ? NAN : right; });
       }},
      {"activation", "exp_range.logistic_of_minus_90",
       [](Scene& s) {
         s.only_for("logistic");
         s.only_for(f32);
         spoil_by_input(s, [](double x, double right) { return x < -88.8 && x > -104 ? NAN : right; });
       }},
      {"activation", "cancellation.elu_subtracts_1_from_exp",
       [](Scene& s) {
         s.only_for("elu");
         s.only_for(f32);
         spoil_by_input(s, [&](double x, double right) {
           return x < 0 && x > -0.01 ? s.get<float>("a") * (std::exp(static_cast<float>(x)) - 1) : right;
         });
       }},
      {"activation", "step.a_and_b_swapped",
       [](Scene& s) {
         s.only_for("tanh");
         const auto a = s.get<float>("a");
         s.set("a", s.get<float>("b"));
         s.set("b", a);
         s.recompute();
       }},
      {"activation", "step.gelu_by_tanh",
       [](Scene& s) {
         s.only_for("gelu");
         s.only_for(f32);
         spoil_by_input(s, [](double x, double right) {
           return std::abs(x) < 4 ? x / 2 * (1 + std::tanh(0.7978845608 * (x + 0.044715 * x * x * x))) : right;
         });
       }},
      {"activation", "step.relu_drops_nan",
       [](Scene& s) {
         s.only_for("relu");
         s.spoil([](std::size_t /*i*/, double right) { return std::isnan(right) ? 0 : right; });
       }},
      {"activation", "tail.logistic_truncates",
       [](Scene& s) {
         s.only_for("logistic");
         s.only_for(qasymm8);
         s.spoil(s.rounded_down(), s.tail());
       }},
      {"activation", "rounding.one_table_entry_off",
       [](Scene& s) {
         s.only_for("hard_swish");
         s.only_for(qasymm8_signed);
         spoil_by_input(s, [&](double x, double right) { return x == -77 ? one_step_off(s, right) : right; });
       }},
      {"activation", "saturation.one_16_bit_code_wraps",
       [](Scene& s) {
         s.only_for("abs");
         s.only_for(qsymm16);
         spoil_by_input(s, [](double x, double right) { return x == -32768 ? x : right; });
       }},
      {"activation", "memory.input_changed",
       [](Scene& s) {
         Scene::only_if(!s.get<bool>("in_place") && s.right.values.size() % 16 == 1);
         std::memcpy(s.call.inputs[0].data, s.call.output.data, 1);
       }},
  };
}

std::vector<Fault> requantize_faults() {
  return {
      {"requantize", "rounding.single_for_double",
       [](Scene& s) {
         Scene::only_if(s.get<std::int64_t>("shift") >= 7);
         s.set("rounding", std::string("single"));
         s.recompute();
       }},
      {"requantize", "rounding.negative_halves_go_down",
       [](Scene& s) {
         Scene::only_if(s.get<std::int64_t>("shift", -1) == 0 && s.get<std::int64_t>("multiplier") == 1 << 30 &&
                        s.inputs.size() == 1);
         s.inputs[0].map([](double x) { return x < 0 && std::fmod(x, 2) != 0 ? x - 1 : x; });
         s.recompute();
       }},
      {"requantize", "saturation.bias_wraps",
       [](Scene& s) {
         const Values bias = s.input("bias").values;
         for (std::size_t i = 0; i < s.right.values.size(); ++i) {
           const double added = bias[i % bias.size()];
           double& x = s.inputs[0].values[i];
           if (std::abs(x + added) > 0x1p31) x = x > 0 ? -0x1p31 : 0x1p31;
         }
         s.recompute();
       }},
      {"requantize", "shift.left_shift_wraps",
       [](Scene& s) {
         const auto shift = static_cast<int>(-s.get<std::int64_t>("shift"));
         Scene::only_if(shift > 0);
         s.inputs[0].map([&](double x) {
           return static_cast<std::int32_t>(static_cast<std::uint32_t>(static_cast<std::int32_t>(x)) << shift) >> shift;
         });
         s.recompute();
       }},
      {"requantize", "tail.bounds_skipped",
       [](Scene& s) {
         s.operation.params.erase("min");
         s.operation.params.erase("max");
         s.recompute(s.row_tails());
       }},
      {"requantize", "offset.first_channels_shift_for_all", [](Scene& s) { use_first_channel(s, "shifts"); }},
      {"requantize", "step.last_bias_ignored",
       [](Scene& s) {
         s.input("bias").values.back() = 0;
         s.recompute();
       }},
  };
}

std::vector<Fault> conversion_faults() {
  return {
      {"quantize", "rounding.halves_away_from_zero",
       [](Scene& s) { round_ties(s, [](double steps, int offset) { return std::round(steps) + offset; }); }},
      {"quantize", "rounding.offset_added_first",
       [](Scene& s) { round_ties(s, [](double steps, int offset) { return std::rint(steps + offset); }); }},
      {"quantize", "saturation.beyond_int32_wraps",
       [](Scene& s) {
         s.only_for(f32);
         spoil_by_input(s, [&](double x, double right) {
           return x / s.right.info.qinfo.scale >= 0x1p31 ? s.right.lowest() : right;
         });
       }},
      {"quantize", "offset.nan_gives_code_0",
       [](Scene& s) { spoil_by_input(s, [](double x, double right) { return std::isnan(x) ? 0 : right; }); }},
      {"quantize", "offset.first_channels_for_all", [](Scene& s) { use_first_channel(s, "offsets"); }},
      {"dequantize", "offset.wrong_sign_in_the_tail",
       [](Scene& s) {
         s.inputs[0].info.qinfo.offset *= -1;
         s.recompute(s.tail());
       }},
      {"dequantize", "narrow.difference_in_16_bits",
       [](Scene& s) {
         s.only_for(qasymm16);
         Scene::only_if(s.inputs.size() == 1);
         const Quantization qinfo = s.inputs[0].info.qinfo;
         spoil_by_input(s, [&](double x, double right) {
           return x - qinfo.offset > 32767 ? (x - qinfo.offset - 65536) * qinfo.scale : right;
         });
       }},
  };
}

std::vector<Fault> binary_faults() {
  return {
      {"binary", "axis.operands_swapped_to_broadcast",
       [](Scene& s) {
         s.only_for("sub");
         Scene::only_if(s.inputs[0].values.size() < s.inputs[1].values.size());
         std::swap(s.inputs[0], s.inputs[1]);
         s.recompute();
       }},
      {"binary", "tail.clamp_skipped",
       [](Scene& s) {
         s.operation.params.erase("clamp");
         s.recompute(s.tail());
       }},
      {"binary", "offset.inputs_used_for_the_other",
       [](Scene& s) {
         s.inputs[1].info.qinfo.offset = s.inputs[0].info.qinfo.offset;
         s.recompute();
       }},
  };
}

std::vector<Fault> memory_faults() {
  return {
      {"reshape", "narrow.nan_payload_lost",
       [](Scene& s) {
         for (std::size_t i = 0; i < s.right.values.size(); ++i) {
           if (std::isnan(s.right.values[i])) s.write(i, NAN);
         }
       }},
      {"reshape", "memory.last_element_unwritten",
       [](Scene& s) {
         s.unwrite([&](std::size_t i) { return i > 64 && i + 1 == s.right.values.size() && i % 2 == 0; });
       }},
      {"reshape", "launch.last_partial_group_dropped",
       [](Scene& s) {
         s.unwrite([&](std::size_t i) { return s.right.values.size() > 512 && i >= s.right.values.size() / 8 * 8; });
       }},
      {"reshape", "memory.write_one_byte_past_the_end",
       [](Scene& s) {
         Scene::only_if(s.right.info.bytes() % 16 == 15);
         static_cast<std::byte*>(s.call.output.data)[s.right.info.bytes()] = std::byte{0};
       }},
      {"reshape", "memory.read_one_byte_past_the_end",
       [](Scene& s) {
         Scene::only_if(s.right.info.bytes() % 16 == 15);
         [[maybe_unused]] const char stray = static_cast<volatile char*>(s.call.inputs[0].data)[s.right.info.bytes()];
       }},
      {"reshape", "memory.store_rounded_down_to_alignment",
       [](Scene& s) {
         Scene::only_if(reinterpret_cast<std::uintptr_t>(s.call.output.data) % 16 == 1);
         static_cast<std::byte*>(s.call.output.data)[-1] = std::byte{0};
       }},
      {"reshape", "memory.only_the_outputs_alignment_tested",
       [](Scene& s) {
         // Its wide loads start at the aligned address before the input.
         const auto skew = [](const void* data) { return reinterpret_cast<std::uintptr_t>(data) % 16; };
         const std::size_t early = skew(s.call.inputs[0].data);
         Scene::only_if(skew(s.call.output.data) == 0 && s.right.info.bytes() >= 16);
         std::memcpy(s.call.output.data, static_cast<const std::byte*>(s.call.inputs[0].data) - early, 16);
       }},
  };
}

}  // namespace opsweep::plugins
