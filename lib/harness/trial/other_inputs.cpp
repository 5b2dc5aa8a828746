#include "harness/trial/other_inputs.h"

#include <algorithm>

namespace opsweep {

std::vector<HostTensor> other_inputs(const Case& valid, const std::vector<HostTensor>& first,
                                     std::optional<std::uint64_t> seed, int threads) {
  // No --seed reaches the complement, so these are no other run's first inputs.
  std::vector<HostTensor> other = seed ? make_inputs(valid, ~*seed, threads) : copies_of(first);
  for (std::size_t i = 0; i < first.size(); ++i) {
    if (valid.constant[i]) other[i] = first[i].copy();
  }
  const std::span<std::byte> bytes = other[0].bytes();
  const std::size_t element = size_of(first[0].info().dtype);
  // Some fills do not depend on the seed either.
  if (other[0].same_bytes(first[0])) std::rotate(bytes.data(), bytes.data() + element, bytes.data() + bytes.size());
  // Both start alike, so that a kernel which knows its input again by the first few elements takes one for the other.
  std::copy_n(first[0].bytes().data(), bytes.size() / element / 4 * element, bytes.data());
  return other;
}

}  // namespace opsweep
