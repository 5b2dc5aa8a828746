#include "report/report.h"

#include <algorithm>
#include <numeric>

namespace opsweep {

bool is_rejection(const Result& result) {
  return result.status == Status::pass && !result.error && result.params.find(R"("expect":)") != std::string::npos;
}

void Counts::add(const Result& result) {
  ++by_status.at(static_cast<std::size_t>(result.status));
  if (is_rejection(result)) ++rejections;
}

std::uint64_t Counts::total() const { return std::accumulate(by_status.begin(), by_status.end(), std::uint64_t{0}); }

std::uint64_t Counts::failures() const {
  return (*this)[Status::fail] + (*this)[Status::crash] + (*this)[Status::timeout];
}

const BackendInfo* Context::backend(std::string_view name) const {
  const auto found = std::ranges::find(backends, name, &BackendInfo::name);
  return found == backends.end() ? nullptr : &*found;
}

Counts Report::counts() const {
  Counts counts;
  for (const Result& result : results) counts.add(result);
  return counts;
}

void Report::sort() {
  const auto position = [&](const Result& result) {
    return std::ranges::find(context.backends, result.backend, &BackendInfo::name);
  };
  const auto before = [&](const Result& a, const Result& b) {
    if (a.id != b.id) return a.id < b.id;
    return a.backend != b.backend ? position(a) < position(b) : a.variant < b.variant;
  };
  if (!std::ranges::is_sorted(results, before)) std::ranges::sort(results, before);
}

}  // namespace opsweep
