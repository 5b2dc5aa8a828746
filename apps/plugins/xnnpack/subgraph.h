// One case as an XNNPACK subgraph, which is how LiteRT and ExecuTorch call it.
#pragma once

#include <deque>

#include "xnnpack/backend.h"

namespace opsweep::plugins::xnn {

using Sizes = std::vector<std::size_t>;
using Value = std::uint32_t;

inline Sizes sizes_of(const Dims& shape) { return {shape.begin(), shape.end()}; }

class Subgraph {
 public:
  explicit Subgraph(const Problem& problem);

  const Problem problem;

  [[nodiscard]] xnn_subgraph_t get() const { return subgraph_.get(); }

  /// The default shape is the tensor's own.
  Value input(const std::string& name, const Dims& shape = {});
  Value output(const Dims& shape = {});
  /// The rows of the input, which XNNPACK quantizes in each call.
  Value quantized_rows(const Dims& shape);
  /// Constant, with their scales along `channel_axis` if they have one for each channel.
  Value weights(const Dims& shape, std::size_t channel_axis);
  Value bias();

  /// Packs the weights. `self` is kept, since XNNPACK copies no constant that it does not pack.
  static Runner runner(const std::shared_ptr<Subgraph>& self);

 private:
  Value define(const opsweep_tensor& like, const Dims& shape, const void* data, Value external, std::uint32_t flags);
  Value define_with_scales(xnn_datatype type, const Dims& shape, std::size_t axis, const void* data, float factor);
  const void* kept(const std::string& name);

  std::unique_ptr<xnn_subgraph, decltype(&xnn_delete_subgraph)> subgraph_{nullptr, xnn_delete_subgraph};
  std::vector<xnn_external_value> externals_;  ///< The id of an input is its position; the output's comes last.
  std::deque<std::vector<char>> constants_;
  std::deque<std::vector<float>> scales_;
};

}  // namespace opsweep::plugins::xnn
