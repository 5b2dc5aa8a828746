// softmax and log_softmax: a form of the arithmetic, in one of the loops over lines.
#include "ops/softmax.h"

#include <cmath>
#include <numbers>

#include "neon/host.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/softmax.cpp"
#include <hwy/foreach_target.h>

#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

#include "neon/softmax_forms.h"
// Each builds on the one before.
#include "neon/softmax_along.h"
//
#include "neon/softmax_across.h"

template <template <class, class> class Loops>
Kernel build(const Problem& problem, const Host& host) {
  using enum DataType;
  const ops::SoftmaxTask task(problem);
  return with_storage<f32, f16, qasymm8, qasymm8_signed>(problem.output.dtype, [&]<class T>() -> Kernel {
    if constexpr (std::is_integral_v<T>) {
      if (task.form == ops::SoftmaxForm::fixed_point) return Loops<T, FixedPointForm<T>>(problem, host, task);
    }
    if (task.form == ops::SoftmaxForm::logarithm) return Loops<T, LogarithmForm<T>>(problem, host, task);
    return Loops<T, PlainForm<T>>(problem, host, task);
  });
}

}  // namespace

Variants softmax(const Problem& problem, const Host& host) {
  const ops::Lines lines = ops::SoftmaxTask(problem).lines;
  if (lines.inner > 1) return {{"across_lines", [&] { return build<AcrossLines>(problem, host); }}};
  Variants variants{{"along_lines", [&] { return build<AlongLines>(problem, host); }}};
  if (lines.length <= longest_short_line) {
    variants.insert(lines.outer >= lanes / 2 ? variants.begin() : variants.end(),
                    {"short_lines", [&] { return build<ShortLines>(problem, host); }});
  }
  return variants;
}

Variants log_softmax(const Problem& problem, const Host& host) { return softmax(problem, host); }

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
