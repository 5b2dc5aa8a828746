#pragma once

#include <opsweep/operation.h>

namespace opsweep {

/// How a fixed-point product is scaled down. Twice, as gemmlowp and the Arm Compute Library do: the product's high
/// half with halves up, then the shift with halves away from zero. Or once, with halves up, as ruy does.
enum class Rounding { double_rounding, single_rounding };

constexpr std::array<std::string_view, 2> choice_names(Rounding /*tag*/) { return {"double", "single"}; }

/// The output stage of an integer matrix product: (input + bias) * multiplier / 2^(31 + shift) + offset, clamped.
/// The inputs are `input`, then `bias` if asked for, then `multipliers` and `shifts` if `per_channel`.
/// The output's quantization is 1:offset.
struct Requantize {
  static constexpr std::string_view op_name = "requantize";

  std::optional<DataType> out_dtype{};
  std::optional<int> multiplier{};
  std::optional<int> shift{};
  int offset = 0;
  std::optional<int> min{};
  std::optional<int> max{};
  Rounding rounding = Rounding::double_rounding;
  bool bias = false;
  bool per_channel = false;

  void describe(auto& table) {
    table("out_dtype", out_dtype, "qasymm8, qasymm8_signed or qsymm16");
    table("multiplier", multiplier, "A factor in units of 2^-31, from 0 to 2^31 - 1");
    table("shift", shift, "-30 to 31; positive is right");
    table("offset", offset, "Added after scaling");
    table("min", min, "The lowest code; by default the type's");
    table("max", max, "The highest code; by default the type's");
    table("rounding", rounding, "double as in gemmlowp, or single as in ruy");
    table("bias", bias, "Add the input `bias` along the last dimension");
    table("per_channel", per_channel, "The inputs `multipliers` and `shifts` replace multiplier and shift");
  }
};

}  // namespace opsweep
