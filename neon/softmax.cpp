// softmax and log_softmax: pairs a form of the arithmetic (softmax_forms.h) with the loops that suit the layout.
// A line is the elements along the softmax axis. softmax_along.h takes contiguous lines, softmax_across.h others.
#include "ops/softmax.h"

#include <opsweep/tensor_info.h>

#include <type_traits>

#include "core/device.h"
#include "core/problem.h"
#include "neon/host.h"
#include "neon/storage.h"
#include "ops/definition.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/softmax.cpp"
#include <hwy/foreach_target.h>

#include "neon/simd/simd.h"
#include "neon/softmax_across.h"
#include "neon/softmax_along.h"
#include "neon/softmax_forms.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

template <template <class, class> class Loops>
Kernel build(const Problem& problem, const Host& host) {
  using enum DataType;
  const ops::SoftmaxTask task(problem);
  return with_storage<f32, f16, bf16, qasymm8, qasymm8_signed>(problem.output.dtype, [&]<class T>() -> Kernel {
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
    // short_lines merges `lanes` lines at a time however few there are, so it needs at least half that many.
    variants.insert(lines.outer >= lanes / 2 ? variants.begin() : variants.end(),
                    {"short_lines", [&] { return build<ShortLines>(problem, host); }});
  }
  return variants;
}

Variants log_softmax(const Problem& problem, const Host& host) { return softmax(problem, host); }

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
