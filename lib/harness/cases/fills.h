// The named patterns that inputs are filled with. docs/datasets.md says what each is for.
// They use only exact or correctly rounded arithmetic, so that every platform gets the same bytes.
#pragma once

#include <functional>
#include <optional>

#include "harness/host_tensor.h"
#include "support/random.h"

namespace opsweep {

struct Range {
  double low;
  double high;
};

struct Fill {
  std::string name = "uniform";
  Random random{0};
  /// Real values. Without one, floats take [-4, 4), s32 takes +-2^20, and codes take all that the type has.
  std::optional<Range> range{};
  /// Where a pattern has one element for each line. A length of 0 is the last dimension.
  std::size_t line_length = 0;
  std::size_t line_stride = 1;
  int threads = 1;
  /// How many elements go into one sum, where the operator adds them up. The probes `integers` and `sparse` read it.
  std::size_t terms = 0;

  /// The same pattern with other draws, for another tensor.
  [[nodiscard]] Fill stream(std::uint64_t number) const;
};

const std::vector<std::string>& common_fills();

/// `fill.name` is one of common_fills.
void fill_tensor(HostTensor& tensor, const Fill& fill);

/// Makes about one in 64 of the places in a line, and the last, some hundred times larger in every line, as a few
/// channels of a language model's activations are. Only floats change.
void add_outlying_channels(HostTensor& tensor, std::size_t line_length, const Fill& fill);

/// Sets each element to `stored(index)`: a float's value, or a code.
void generate(HostTensor& tensor, int threads, const std::function<double(std::size_t)>& stored);

}  // namespace opsweep
