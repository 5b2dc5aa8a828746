#include "workers/runner_process.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "harness/runner/backend_server.h"
#include "python/python_file.h"
#include "support/usage_error.h"

namespace opsweep {
namespace {

/// It is mapped from a file in memory, which a process that is no fork of this one can map too.
std::shared_ptr<SharedArea> map_shared_area(int file) {
  void* memory = ftruncate(file, sizeof(SharedArea)) == 0
                     ? mmap(nullptr, sizeof(SharedArea), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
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
  const int file = memfd_create("opsweep", MFD_CLOEXEC);
  shared_ = map_shared_area(file);
  process_ = is_python_file(backend.plugin_file) ? PythonFile::at(backend.plugin_file).start_runner(file)
                                                 : std::make_unique<ChildProcess>([&](Channel& channel) {
                                                     serve_in_fork(backend, options, *shared_, channel);
                                                   });
  close(file);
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
