// A whole .npy file.
#include "io/npy.h"

#include <sys/mman.h>
#include <unistd.h>

#include "fuzzing.h"

void opsweep::fuzz(std::string_view input) {
  static const int file = memfd_create("input", 0);
  demand(ftruncate(file, 0) == 0 && pwrite(file, input.data(), input.size(), 0) == std::ssize(input), "it is stored");
  const HostTensor tensor = read_npy(fmt::format("/proc/self/fd/{}", file));
  demand(tensor.size() > 0 && tensor.bytes().size() < input.size(), "a tensor has only bytes of its file");
}
