#include <opsweep/ops/pool2d.h>

#include "reference/clamp.h"
#include "reference/job.h"
#include "reference/sums.h"

namespace opsweep::reference {
namespace {

struct WindowTotals {
  std::size_t count = 0;
  double largest = -HUGE_VAL;
  Terms terms;

  void add(double x) {
    ++count;
    if (x > largest || std::isnan(x)) largest = x;
    terms.add(x);
  }
};

}  // namespace

void pool2d(const Job& job) {
  const auto op = job.problem().operation.as<Pool2d>();
  const std::array<int, 2> window = op.window.value_or(std::array{1, 1});
  const Shape& in = job.problem().inputs[0].shape;
  const Shape& pooled = job.problem().output.shape;
  const Input input = job.input(0);
  const ErrorModel& model = job.model();
  const RealClamp clamp(op.clamp);

  const auto totals_of = [&](std::int64_t pixel, std::int64_t channel) {
    const std::int64_t image = pixel / pooled[2] / pooled[1];
    const std::int64_t top = pixel / pooled[2] % pooled[1] * op.stride[0] - op.padding[0];
    const std::int64_t left = pixel % pooled[2] * op.stride[1] - op.padding[2];
    WindowTotals totals;
    for (std::int64_t y = std::max<std::int64_t>(top, 0); y < std::min(top + window[0], in[1]); ++y) {
      for (std::int64_t x = std::max<std::int64_t>(left, 0); x < std::min(left + window[1], in[2]); ++x) {
        totals.add(input.real(static_cast<std::size_t>(((image * in[1] + y) * in[2] + x) * in[3] + channel)));
      }
    }
    return totals;
  };

  job.for_each(job.problem().output.elements(), [&](std::size_t i, Emitter& out) {
    const WindowTotals totals = totals_of(static_cast<std::int64_t>(i) / in[3], static_cast<std::int64_t>(i) % in[3]);
    if (op.fn == PoolFunction::max) {
      const bool judged = model.judges_special() || std::isfinite(totals.terms.value);
      judged ? out.exact(i, clamp(totals.largest)) : out.unjudged(i, clamp(totals.largest));
      return;
    }
    const std::size_t divisor =
        op.count_padding.value_or(false) ? static_cast<std::size_t>(window[0] * window[1]) : totals.count;
    const Bounded average = blocked_sum(totals.terms, {divisor, /*mean=*/true, input.quantized()}, model);
    std::isfinite(average.error) ? clamp.emit(out, i, average.value, average.error)
                                 : out.unjudged(i, clamp(average.value));
  });
}

}  // namespace opsweep::reference
