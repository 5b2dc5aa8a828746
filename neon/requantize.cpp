#include "ops/requantize.h"

#include "neon/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/requantize.cpp"
#include <hwy/foreach_target.h>

#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

#include "neon/output_stage.h"
#include "neon/simd/chunks.h"

namespace {

/// The first three need shifts of 1 to 31 and multipliers in range. The last two read a bias, multiplier and shift
/// beside each element.
enum class Form { plain, biased, per_channel, general };

struct Constants {
  int32_t multiplier;
  int32_t shift;
  CodeClamp clamp;
};

/// `scale` takes a vector of each operand.
template <class Out, bool RightOnly, class... In, class Scale>
HWY_INLINE void map_to_codes(const Chunk& chunk, CodeClamp clamp, Scale scale) {
  map_blocks<Out, In...>(chunk, [&](const In*... in) OPSWEEP_INLINE {
    const Four<Ints> scaled = apply_to_each(scale, load_block(in)...);
    if constexpr (sizeof(Out) == 1) {
      return clamp.bytes<Out, RightOnly>(scaled);
    } else {
      return apply_to_each(clamp, scaled);
    }
  });
}

template <class Out, Rounding Mode, Form F>
void run(const Chunk& chunk, const Constants& constants) {
  using Sum = int32_t;
  if constexpr (F == Form::plain || F == Form::biased) {
    const Rescale<Mode, true> rescale(splat(constants.multiplier), splat(constants.shift));
    const auto biased = [&](Ints v, Ints bias) OPSWEEP_INLINE { return rescale(saturating_add(v, bias)); };
    if constexpr (F == Form::plain)
      map_to_codes<Out, true, Sum>(chunk, constants.clamp, [&](Ints v) OPSWEEP_INLINE { return rescale(v); });
    if constexpr (F == Form::biased) map_to_codes<Out, true, Sum, Sum>(chunk, constants.clamp, biased);
  } else {
    map_to_codes<Out, F == Form::per_channel, Sum, Sum, Sum, Sum>(
        chunk, constants.clamp, [](Ints v, Ints bias, Ints multiplier, Ints shift) OPSWEEP_INLINE {
          if constexpr (F == Form::general) {
            multiplier = hn::Max(multiplier, hn::Zero(di));
            shift = hn::Clamp(shift, splat(ops::lowest_shift), splat(ops::highest_shift));
          }
          return Rescale < Mode, F == Form::per_channel > (multiplier, shift)(saturating_add(v, bias));
        });
  }
}

template <class Out, Rounding Mode>
constexpr std::array forms{run<Out, Mode, Form::plain>, run<Out, Mode, Form::biased>, run<Out, Mode, Form::per_channel>,
                           run<Out, Mode, Form::general>};

/// Whether `prepare` was given this input, and all of it lies in [low, high].
bool known_within(const Problem& problem, size_t input, int32_t low, int32_t high) {
  const auto* values = static_cast<const int32_t*>(problem.constants[input]);
  return values != nullptr && std::all_of(values, values + problem.inputs[input].elements(),
                                          [&](int32_t value) { return value >= low && value <= high; });
}

Form form_of(const Problem& problem, const ops::RequantizeTask& task) {
  if (task.op.per_channel) {
    const bool tame = known_within(problem, task.multipliers_input, 0, INT32_MAX) &&
                      known_within(problem, task.multipliers_input + 1, 1, ops::highest_shift);
    return tame ? Form::per_channel : Form::general;
  }
  if (task.shift < 1) return Form::general;
  return task.op.bias ? Form::biased : Form::plain;
}

}  // namespace

Variants requantize(const Problem& problem, const Host& host) {
  using enum DataType;
  const ops::RequantizeTask task(problem);
  const Form form = form_of(problem, task);
  const auto operand = [&](bool given, size_t input, int32_t otherwise) {
    return given ? Operand::input(problem, input) : Operand::constant(problem, otherwise);
  };
  std::vector operands{Operand::input(problem, 0)};
  if (form != Form::plain) operands.push_back(operand(task.op.bias, 1, 0));
  if (form == Form::per_channel || form == Form::general) {
    operands.push_back(operand(task.op.per_channel, task.multipliers_input, task.multiplier));
    operands.push_back(operand(task.op.per_channel, task.multipliers_input + 1, task.shift));
  }

  const DataType type = problem.output.dtype;
  const auto chosen =
      with_storage<qasymm8, qasymm8_signed, qsymm16>(type, [&]<class Out>() {
        using enum Rounding;
        return task.op.rounding == single_rounding ? forms<Out, single_rounding> : forms<Out, double_rounding>;
      }).at(static_cast<size_t>(form));
  const Constants constants{task.multiplier, task.shift, {type, task.op.offset, task.codes.lowest, task.codes.highest}};
  return elementwise(problem, host, operands, [=](const Chunk& chunk) { chosen(chunk, constants); });
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
