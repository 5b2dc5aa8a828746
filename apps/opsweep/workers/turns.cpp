#include "workers/turns.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "support/usage_error.h"

namespace opsweep {
namespace {

/// Record locks belong to a process, so one inherited descriptor serves all the workers.
bool set_lock(int file, int command, short type) {
  struct flock whole{};
  whole.l_type = type;
  return TEMP_FAILURE_RETRY(fcntl(file, command, &whole)) == 0;
}

}  // namespace

Turns::Turns() : file_(memfd_create("opsweep-turns", MFD_CLOEXEC)) {
  if (file_ < 0) throw UsageError("cannot make a lock for the workers: {}", std::strerror(errno));
}

Turns::~Turns() { close(file_); }

Turn Turns::take(Use use, const std::function<void(bool)>& waiting) {
  if (is_held_) return nullptr;
  const short type = use == Use::timed ? F_WRLCK : F_RDLCK;
  if (!set_lock(file_, F_SETLK, type)) {
    waiting(true);
    if (!set_lock(file_, F_SETLKW, type)) throw UsageError("cannot wait for the device: {}", std::strerror(errno));
    waiting(false);
  }
  is_held_ = true;
  return {this, [this](void*) { is_held_ = !set_lock(file_, F_SETLK, F_UNLCK); }};
}

}  // namespace opsweep
