#include "reference/job.h"

namespace opsweep::reference {

void reshape(const Job& job) {
  const void* input = job.input(0).data();
  job.for_each(job.problem().output.elements(), [&](std::size_t i, Emitter& out) { out.same_bits(i, input, i); });
}

}  // namespace opsweep::reference
