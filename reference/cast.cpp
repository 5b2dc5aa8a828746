#include <opsweep/ops/cast.h>

#include "reference/job.h"

namespace opsweep::reference {

void cast(const Job& job) {
  const bool saturates = job.problem().operation.as<Cast>().saturate.value_or(false);
  const double limit = saturates ? traits_of(job.problem().output.dtype).highest : HUGE_VAL;
  const Input input = job.input(0);
  job.for_each(job.problem().output.elements(), [&](std::size_t i, Emitter& out) {
    const double x = input.real(i);
    out.rounded_bits(i, std::clamp(x, -limit, limit), std::isfinite(x) || job.model().judges_special());
  });
}

}  // namespace opsweep::reference
