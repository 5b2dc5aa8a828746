// binary: adds, subtracts, multiplies or divides two tensors, with broadcasting and a clamp. Codes are computed in
// float, but for the sums of integer_sum.h. ops::BinaryTask has the formula, in which a subtraction is an addition with
// a negative `y_factor`.
#include "ops/binary.h"

#include <opsweep/tensor_info.h>

#include <array>
#include <cmath>
#include <type_traits>

#include "core/device.h"
#include "core/problem.h"
#include "neon/elementwise.h"
#include "neon/host.h"
#include "neon/storage.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/binary.cpp"
#include <hwy/foreach_target.h>

#include "neon/integer_sum.h"
#include "neon/simd/chunks.h"
#include "neon/simd/codes.h"
#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

using enum ops::BinaryForm;

template <class T, ops::BinaryForm Form>
void combine_floats(const Chunk& chunk, ops::BinaryTask task) {
  const auto combine = [&](Floats x, Floats y) OPSWEEP_INLINE {
    return Form == sum ? hn::MulAdd(y, splat(task.y_factor), x) : Form == product ? x * y : x / y;
  };
  // Without a clamp, the loop is two instructions shorter.
  if (task.low == -HUGE_VALF && task.high == HUGE_VALF) return map_vectors<T, T, T>(chunk, combine);
  map_vectors<T, T, T>(chunk, [&](Floats x, Floats y) OPSWEEP_INLINE {
    return clamp_or_nan(combine(x, y), splat(task.low), splat(task.high));
  });
}

template <class Code, ops::BinaryForm Form>
void combine_codes(const Chunk& chunk, ops::BinaryTask task) {
  const auto combine = [&](Floats x, Floats y) OPSWEEP_INLINE {
    const Floats code =
        Form != sum ? hn::MulAdd(Form == product ? x * y : x / y, splat(task.x_factor), splat(task.offset))
                    : hn::MulAdd(x, splat(task.x_factor), hn::MulAdd(y, splat(task.y_factor), splat(task.offset)));
    return round_to_byte(code);
  };
  const auto low = static_cast<int32_t>(task.low);
  const auto high = static_cast<int32_t>(task.high);
  map_quads<Code, Code, Code>(chunk, [&](const Code* x, const Code* y) OPSWEEP_INLINE {
    return narrow_between<Code>(apply_to_each(combine, load_centred(x, task.x_offset), load_centred(y, task.y_offset)),
                                low, high);
  });
}

}  // namespace

Variants binary(const Problem& problem, const Host& host) {
  using enum DataType;
  const ops::BinaryTask task(problem);
  const auto form = static_cast<size_t>(task.form);
  const auto combine = with_storage<f32, f16, bf16, qasymm8, qasymm8_signed>(problem.output.dtype, [&]<class T>() {
    if constexpr (std::is_integral_v<T>) {
      return std::array{combine_codes<T, sum>, combine_codes<T, product>, combine_codes<T, quotient>}.at(form);
    } else {
      return std::array{combine_floats<T, sum>, combine_floats<T, product>, combine_floats<T, quotient>}.at(form);
    }
  });
  const std::vector operands{Operand::input(problem, 0), Operand::input(problem, 1)};
  Variants variants = elementwise(problem, host, operands, [=](const Chunk& chunk) { combine(chunk, task); });
#if !HWY_ARCH_X86
  if (const std::optional<IntegerSum> sum = IntegerSum::of(task, problem.output.dtype))
    variants.insert(variants.begin(), {"integers", elementwise(problem, host, operands, *sum)[0].build});
#endif
  return variants;
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
