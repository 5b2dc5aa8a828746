#include "workers/runner_process.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "harness/runner/backend_server.h"
#include "python/python_file.h"
#include "support/usage_error.h"

namespace opsweep {
namespace {

/// A `file` in memory lets a process that is no fork of this one map it too. With -1 there is none, and so `ulimit -f`
/// does not apply.
std::shared_ptr<SharedArea> map_shared_area(int file) {
  const int flags = MAP_SHARED | (file < 0 ? MAP_ANONYMOUS : 0);
  void* memory = file < 0 || ftruncate(file, sizeof(SharedArea)) == 0
                     ? mmap(nullptr, sizeof(SharedArea), PROT_READ | PROT_WRITE, flags, file, 0)
                     : MAP_FAILED;
  if (memory == MAP_FAILED) throw UsageError("cannot start a runner process: {}", std::strerror(errno));
  return {static_cast<SharedArea*>(memory), [](SharedArea* area) { munmap(area, sizeof *area); }};
}

void serve_in_fork(const BackendChoice& backend, const BackendOptions& options, SharedArea& shared, Channel& channel) {
  const auto open = [&](int threads) {
    BackendOptions own = options;
    if (threads > 0) own.threads = threads;
    return backend.open(own);
  };
  serve_backend(shared,
                {open, [&] { return channel.receive(); }, [&](std::string reply) { channel.send(std::move(reply)); }});
}

}  // namespace

RunnerProcess::RunnerProcess(const BackendChoice& backend, const BackendOptions& options) {
  if (is_python_file(backend.plugin_file)) {
    const int file = memfd_create("opsweep", MFD_CLOEXEC);
    if (file < 0) throw UsageError("cannot start a runner process: {}", std::strerror(errno));
    shared_ = map_shared_area(file);
    process_ = PythonFile::at(backend.plugin_file).start_runner(file);
    close(file);
  } else {
    shared_ = map_shared_area(-1);
    process_ =
        std::make_unique<ChildProcess>([&](Channel& channel) { serve_in_fork(backend, options, *shared_, channel); });
  }
  share_with_children(false);
}

void RunnerProcess::share_with_children(bool share) const {
  madvise(shared_.get(), sizeof *shared_, share ? MADV_DOFORK : MADV_DONTFORK);
}

RunnerLink RunnerProcess::link() {
  return {*shared_, [&channel = process_->channel()](std::string request) {
            channel.send(std::move(request));
            std::optional<std::string> reply = channel.receive();
            if (!reply) throw Ended();  // NOLINT(hicpp-exception-baseclass)
            return std::move(*reply);
          }};
}

std::string RunnerProcess::stop() {
  const std::string how = process_->stop();
  const std::string place(shared_->last_words.data(), strnlen(shared_->last_words.data(), shared_->last_words.size()));
  return place.empty() ? how : how + " at " + place;
}

}  // namespace opsweep
