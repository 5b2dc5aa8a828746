#include "workers/runner_process.h"

#include <sys/mman.h>

#include <cstring>

#include "harness/runner/backend_server.h"
#include "support/usage_error.h"

namespace opsweep {
namespace {

std::shared_ptr<SharedArea> map_shared_area() {
  void* memory = mmap(nullptr, sizeof(SharedArea), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw UsageError("cannot start a runner process: {}", std::strerror(errno));
  return {static_cast<SharedArea*>(memory), [](SharedArea* area) { munmap(area, sizeof *area); }};
}

}  // namespace

RunnerProcess::RunnerProcess(const BackendChoice& backend, const BackendOptions& options)
    : shared_(map_shared_area()), process_([&](Channel& channel) {
        const auto open = [&](int threads) {
          BackendOptions own = options;
          if (threads > 0) own.threads = threads;
          return backend.open(own);
        };
        serve_backend(*shared_, {open, [&] { return channel.receive(); },
                                 [&](std::string reply) { channel.send(std::move(reply)); }});
      }) {
  share_with_children(false);
}

void RunnerProcess::share_with_children(bool share) const {
  madvise(shared_.get(), sizeof *shared_, share ? MADV_DOFORK : MADV_DONTFORK);
}

RunnerLink RunnerProcess::link() {
  return {*shared_, [&channel = process_.channel()](std::string request) {
            channel.send(std::move(request));
            std::optional<std::string> reply = channel.receive();
            if (!reply) throw Ended();  // NOLINT(hicpp-exception-baseclass)
            return std::move(*reply);
          }};
}

std::string RunnerProcess::stop() {
  const std::string how = process_.stop();
  const std::string place(shared_->last_words.data(), strnlen(shared_->last_words.data(), shared_->last_words.size()));
  return place.empty() ? how : how + " at " + place;
}

}  // namespace opsweep
