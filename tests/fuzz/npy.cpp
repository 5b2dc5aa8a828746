// A whole .npy file.
#include "io/npy.h"

#include "fuzzing.h"

void opsweep::fuzz(std::string_view input) {
  const HostTensor tensor = read_npy(as_file(input));
  demand(tensor.size() > 0 && tensor.bytes().size() < input.size(), "a tensor has only bytes of its file");
}
