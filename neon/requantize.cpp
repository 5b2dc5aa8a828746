// requantize: the output stage (see output_stage.h) as an operator of its own. It is compiled in four forms, so that
// the usual cases do not pay for operands and checks that they do not need.
#include "ops/requantize.h"

#include <opsweep/ops/requantize.h>
#include <opsweep/tensor_info.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "core/device.h"
#include "core/problem.h"
#include "neon/elementwise.h"
#include "neon/host.h"
#include "neon/storage.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/requantize.cpp"
#include <hwy/foreach_target.h>

#include "neon/output_stage.h"
#include "neon/simd/chunks.h"
#include "neon/simd/saturating.h"
#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

/// All but `general` need shifts of 1 to 31, and multipliers that are not negative.
enum class Form {
  plain,        ///< One multiplier and shift. The only operand is the sums.
  biased,       ///< The same, with biases as a second operand.
  per_channel,  ///< The operands are sums, biases, multipliers and shifts.
  general,      ///< The same operands, with any values: they are clamped to their ranges.
};

/// What is the same for every element. Only `plain` and `biased` read the multiplier and the shift.
struct Constants {
  int32_t multiplier;
  int32_t shift;
  CodeClamp clamp;
};

/// Stores clamp(scale(operands...)), where `scale` takes a vector of each operand.
template <class Out, bool RightOnly, class... In, class Scale>
HWY_INLINE void map_to_codes(const Chunk& chunk, CodeClamp clamp, Scale scale) {
  map_quads<Out, In...>(chunk, [&](const In*... in) OPSWEEP_INLINE {
    const Four<Ints> scaled = apply_to_each(scale, load_quad(in)...);
    if constexpr (is_byte_code<Out>) {
      return clamp.to_bytes<Out, RightOnly>(scaled);
    } else {
      return apply_to_each(clamp, scaled);
    }
  });
}

template <class Out, Rounding Mode, Form F>
void requantize_chunk(const Chunk& chunk, const Constants& constants) {
  using Sum = int32_t;
  if constexpr (F == Form::plain || F == Form::biased) {
    const Rescale<Mode, true> rescale(splat(constants.multiplier), splat(constants.shift));
    const auto biased = [&](Ints v, Ints bias) OPSWEEP_INLINE { return rescale(saturating_add(v, bias)); };
    if constexpr (F == Form::plain)
      map_to_codes<Out, true, Sum>(chunk, constants.clamp, [&](Ints v) OPSWEEP_INLINE { return rescale(v); });
    if constexpr (F == Form::biased) map_to_codes<Out, true, Sum, Sum>(chunk, constants.clamp, biased);
  } else {
    constexpr bool right_only = F == Form::per_channel;
    using LaneRescale = Rescale<Mode, right_only>;
    map_to_codes<Out, right_only, Sum, Sum, Sum, Sum>(
        chunk, constants.clamp, [](Ints v, Ints bias, Ints multiplier, Ints shift) OPSWEEP_INLINE {
          if constexpr (F == Form::general) {
            multiplier = hn::Max(multiplier, hn::Zero(di));
            shift = hn::Clamp(shift, splat(ops::lowest_shift), splat(ops::highest_shift));
          }
          return LaneRescale(multiplier, shift)(saturating_add(v, bias));
        });
  }
}

/// In the order of Form.
template <class Out, Rounding Mode>
constexpr std::array forms{requantize_chunk<Out, Mode, Form::plain>, requantize_chunk<Out, Mode, Form::biased>,
                           requantize_chunk<Out, Mode, Form::per_channel>, requantize_chunk<Out, Mode, Form::general>};

/// Whether this input is a constant, known since `prepare`, whose values all lie in [low, high].
bool known_within(const Problem& problem, size_t input, int32_t low, int32_t high) {
  const auto* values = static_cast<const int32_t*>(problem.constants[input]);
  return values != nullptr && std::all_of(values, values + problem.inputs[input].elements(),
                                          [&](int32_t value) { return value >= low && value <= high; });
}

Form form_of(const Problem& problem, const ops::RequantizeTask& task) {
  if (task.op.per_channel) {
    const bool in_range = known_within(problem, task.multipliers_input, 0, INT32_MAX) &&
                          known_within(problem, task.multipliers_input + 1, 1, ops::highest_shift);
    return in_range ? Form::per_channel : Form::general;
  }
  if (task.shift < 1) return Form::general;
  return task.op.bias ? Form::biased : Form::plain;
}

/// The operands that `form` reads. A constant stands in for an input that the problem lacks.
std::vector<Operand> operands_of(const Problem& problem, const ops::RequantizeTask& task, Form form) {
  const auto operand = [&](bool given, size_t input, int32_t otherwise) {
    return given ? Operand::input(problem, input) : Operand::constant(problem, otherwise);
  };
  std::vector operands{Operand::input(problem, 0)};
  if (form != Form::plain) operands.push_back(operand(task.op.bias, 1, 0));
  if (form == Form::per_channel || form == Form::general) {
    operands.push_back(operand(task.op.per_channel, task.multipliers_input, task.multiplier));
    operands.push_back(operand(task.op.per_channel, task.multipliers_input + 1, task.shift));
  }
  return operands;
}

}  // namespace

Variants requantize(const Problem& problem, const Host& host) {
  using enum DataType;
  const ops::RequantizeTask task(problem);
  const Form form = form_of(problem, task);

  const DataType type = problem.output.dtype;
  const auto chosen =
      with_storage<qasymm8, qasymm8_signed, qsymm16>(type, [&]<class Out>() {
        using enum Rounding;
        return task.op.rounding == single_rounding ? forms<Out, single_rounding> : forms<Out, double_rounding>;
      }).at(static_cast<size_t>(form));
  const Constants constants{task.multiplier, task.shift, {type, task.op.offset, task.codes.lowest, task.codes.highest}};
  return elementwise(problem, host, operands_of(problem, task, form),
                     [=](const Chunk& chunk) { chosen(chunk, constants); });
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
