#include "io/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "support/usage_error.h"

namespace opsweep {
namespace {

/// Of a run, and of what a SpillFile keeps to itself. A smaller sweep needs no file.
constexpr std::size_t most_bytes_in_memory = 12U << 20U;
constexpr std::size_t read_bytes = 64U << 10U;

/// The sizes of its key and its value, which follow.
using RecordHead = std::array<std::uint32_t, 2>;

std::string temporary_folder() {
  const char* named = std::getenv("TMPDIR");
  return named != nullptr && *named != '\0' ? named : "/tmp";
}

[[noreturn]] void cannot_spill() {
  throw UsageError("cannot keep the results in a temporary file in {} (TMPDIR names another folder): {}",
                   temporary_folder(), std::strerror(errno));
}

std::FILE* open_nameless_file() {
  std::string path = temporary_folder() + "/opsweep-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) cannot_spill();
  unlink(path.c_str());
  return fdopen(descriptor, "w+b");
}

}  // namespace

void SpillFile::append(std::string_view bytes) {
  tail_ += bytes;
  if (tail_.size() < most_bytes_in_memory) return;
  if (!file_) file_.reset(open_nameless_file());
  if (std::fwrite(tail_.data(), 1, tail_.size(), file_.get()) != tail_.size() || std::fflush(file_.get()) != 0)
    cannot_spill();
  spilled_ += tail_.size();
  tail_.clear();
}

void SpillFile::read(std::uint64_t first, std::size_t count, std::string& to) const {
  const std::size_t from_file = first < spilled_ ? std::min<std::uint64_t>(count, spilled_ - first) : 0;
  if (from_file > 0) {
    to.resize(to.size() + from_file);
    const ssize_t got = pread(fileno(file_.get()), &to[to.size() - from_file], from_file, static_cast<off_t>(first));
    if (std::cmp_not_equal(got, from_file)) cannot_spill();
  }
  if (from_file < count) to.append(tail_, first + from_file - spilled_, count - from_file);
}

void Spool::add(std::string key, std::string value) {
  open_bytes_ += sizeof(open_run_[0]) + key.size() + value.size();
  open_run_.emplace_back(std::move(key), std::move(value));
  ++size_;
  if (open_bytes_ >= most_bytes_in_memory) close_run();
}

void Spool::close_run() const {
  if (open_run_.empty()) return;
  std::ranges::stable_sort(open_run_, {}, &std::pair<std::string, std::string>::first);
  for (const auto& [key, value] : std::exchange(open_run_, {})) {
    const RecordHead head{static_cast<std::uint32_t>(key.size()), static_cast<std::uint32_t>(value.size())};
    file_.append({reinterpret_cast<const char*>(&head), sizeof head});
    file_.append(key);
    file_.append(value);
  }
  run_ends_.push_back(file_.size());
  open_bytes_ = 0;
}

Spool::Reader::Reader(const Spool& spool) : file_(&spool.file_) {
  spool.close_run();
  for (const std::uint64_t end : spool.run_ends_) runs_.push_back({runs_.empty() ? 0 : runs_.back().end, end});
}

void Spool::Reader::fill(Run& run, std::size_t count) const {
  if (run.buffer.size() - run.used >= count) return;
  run.buffer.erase(0, std::exchange(run.used, 0));
  const std::size_t more = std::min<std::uint64_t>(std::max(count, read_bytes), run.end - run.unread);
  file_->read(std::exchange(run.unread, run.unread + more), more, run.buffer);
}

bool Spool::Reader::advance(Run& run) const {
  if (run.used == run.buffer.size() && run.unread == run.end) return false;
  RecordHead head{};
  fill(run, sizeof head);
  std::memcpy(&head, &run.buffer[run.used], sizeof head);
  run.used += sizeof head;
  fill(run, std::size_t{head[0]} + head[1]);
  run.key = std::string_view(run.buffer).substr(run.used, head[0]);
  run.value = std::string_view(run.buffer).substr(run.used + head[0], head[1]);
  run.used += std::size_t{head[0]} + head[1];
  return true;
}

bool Spool::Reader::next() {
  const auto later = [&](std::size_t a, std::size_t b) {
    return std::tie(runs_[a].key, a) > std::tie(runs_[b].key, b);
  };
  const auto enter = [&](std::size_t run) {
    if (!advance(runs_[run])) return;
    heap_.push_back(run);
    std::ranges::push_heap(heap_, later);
  };
  if (!std::exchange(started_, true)) {
    for (std::size_t run = 0; run < runs_.size(); ++run) enter(run);
  } else if (!heap_.empty()) {
    const std::size_t present = heap_.back();
    heap_.pop_back();
    enter(present);
  }
  if (heap_.empty()) return false;
  std::ranges::pop_heap(heap_, later);
  return true;
}

}  // namespace opsweep
