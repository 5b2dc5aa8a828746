#include "report/report.h"

#include <fmt/core.h>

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

const std::string& Results::rank_of(const std::string& backend) {
  if (const auto found = ranks_.find(backend); found != ranks_.end()) return found->second;
  return ranks_.emplace(backend, fmt::format("{:06}", ranks_.size())).first->second;
}

void Results::name_backends(const std::vector<BackendInfo>& backends) {
  for (const BackendInfo& backend : backends) rank_of(backend.name);
}

void Results::add(Result result) {
  counts_.add(result);
  has_timings_ = has_timings_ || result.timing;
  std::string key = key_of(result.id, rank_of(result.backend), result.variant);
  all_.add(std::move(key), std::move(result));
}

}  // namespace opsweep
