#include "reference/activation_formula.h"
#include "reference/job.h"

namespace opsweep::reference {

void activation(const Job& job) {
  const ActivationFormula f(job.problem().operation.as<Activation>(), job.model());
  const Input input = job.input(0);
  job.for_each(job.problem().output.elements(), [&](std::size_t i, Emitter& out) {
    const double x = input.real(i);
    const double r = f.value(x);
    if (!f.judged(x, r)) {
      out.unjudged(i, r);
    } else if (f.exact()) {
      out.exact(i, r);
    } else {
      out.real(i, r, f.bound(x, r));
    }
  });
}

}  // namespace opsweep::reference
