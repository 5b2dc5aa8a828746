#include "reference/activation_formula.h"
#include "reference/job.h"
#include "reference/sums.h"

namespace opsweep::reference {

void glu(const Job& job) {
  const ErrorModel& model = job.model();
  // The gate's functions have the names that activation gives them.
  auto function = job.problem().operation.as<Activation>();
  function.a = 1;
  const ActivationFormula f(function, model);
  const Input input = job.input(0);
  const Input gate = job.input(1);
  job.for_each(job.problem().output.elements(), [&](std::size_t i, Emitter& out) {
    const double x = input.real(i);
    const double g = gate.real(i);
    const double gated = f.value(g);
    const double r = gated * x;
    if (!std::isfinite(x) || !std::isfinite(g)) {
      // An infinity times a factor that may be computed as 0 is NaN or not, and so is the limit at a gate of -inf.
      const bool agreed = std::isnan(x) || std::isnan(g) || (g >= 0x1p-10 && flushed(x) == x);
      model.judges_special() && agreed ? out.real(i, r, 0) : out.unjudged(i, r);
      return;
    }
    const double of_gate = after_a_step(gated, (f.exact() ? 0 : f.bound(g, gated)) + model.floor, model);
    const double error = std::abs(x) * of_gate + 2 * model.rounding * std::abs(r) + std::abs(gated * (x - flushed(x)));
    std::isfinite(error) ? out.real(i, r, error) : out.unjudged(i, r);
  });
}

}  // namespace opsweep::reference
