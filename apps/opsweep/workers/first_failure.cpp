#include "workers/first_failure.h"

#include <algorithm>

#include "workers/sweep.h"

namespace opsweep {

std::optional<Failure> first_failure(const std::vector<SweepCase>& cases, Settings settings) {
  settings.jobs = 1;
  settings.find_meets = false;
  std::optional<Failure> failure;
  std::size_t next = 0;
  const auto source = [&] { return next < cases.size() ? std::optional(cases[next++]) : std::nullopt; };
  run_sweep(source, settings, {[&](const SweepCase& one, std::vector<Result>& results) {
              const auto failed = std::ranges::find_if(results, is_failure, &Result::status);
              if (failed != results.end()) failure = {one, *failed};
              return !failure;
            }});
  if (interruption() != 0) throw Interrupted();
  return failure;
}

}  // namespace opsweep
