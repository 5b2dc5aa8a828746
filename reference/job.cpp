#include "reference/job.h"

#include <exception>

namespace opsweep::reference {

void Job::for_ranges(std::size_t count, const std::function<void(std::size_t, std::size_t, Emitter&)>& emit) const {
  constexpr std::size_t worth_threads = 1U << 17U;
  const auto is_large = [](const TensorInfo& tensor) { return tensor.elements() >= worth_threads; };
  const bool large = is_large(problem_.output) || std::ranges::any_of(problem_.inputs, is_large);
  const std::size_t parts = large ? std::min(count, static_cast<std::size_t>(std::max(threads_, 1))) : 1;

  // An exception may not leave a parallel region.
  std::vector<std::exception_ptr> failures(parts);
#pragma omp parallel for num_threads(parts) if (parts > 1)
  for (std::size_t part = 0; part < parts; ++part) {
    try {
      Emitter out(problem_.output, model_, consume_);
      emit(count * part / parts, count * (part + 1) / parts, out);
      out.flush();
    } catch (...) {
      failures[part] = std::current_exception();
    }
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace opsweep::reference
