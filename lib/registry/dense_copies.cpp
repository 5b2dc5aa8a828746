#include "registry/dense_copies.h"

#include <opsweep/ops/transpose.h>

#include <numeric>

#include "registry/registry.h"

namespace opsweep {
namespace {

struct DenseCopy {
  std::size_t tensor;
  std::shared_ptr<void> memory;
  Kernel copy;
};

/// A transpose that keeps the order of the axes, between the tensor's strides and none.
Kernel copy_kernel(detail::Device& hardware, TensorInfo info, Strides strides, bool is_output) {
  // Rows of blocks move as bytes.
  if (const TypeTraits& traits = traits_of(info.dtype); traits.block_elements > 1) {
    const auto as_bytes = [&](std::int64_t elements) {
      return static_cast<std::int64_t>(TensorInfo{{elements}, info.dtype}.bytes());
    };
    std::transform(strides.begin(), strides.end() - 1, strides.begin(), as_bytes);
    info.shape.back() = as_bytes(info.shape.back());
    info.dtype = DataType::qasymm8;
    info.qinfo = {};
  }
  std::vector<int> axes(info.shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  Problem problem = make_problem(Transpose{axes}, {info});
  problem.strides[is_output ? 1 : 0] = std::move(strides);
  return hardware.variants(problem, 0).at(0).build();
}

Kernel between_copies(detail::Device& device, const Problem& problem, const Problem& dense, Kernel kernel) {
  const std::size_t output = problem.inputs.size();
  std::vector<DenseCopy> copies;
  for (std::size_t i = 0; i <= output; ++i) {
    if (dense.strides[i] == problem.strides[i]) continue;
    copies.push_back({i, device.allocate(problem.tensor(i).bytes()),
                      copy_kernel(device.hardware(), problem.tensor(i), problem.strides[i], i == output)});
  }
  return [copies, output, kernel = std::move(kernel)](const Arguments& given) {
    Arguments arguments = given;
    for (const DenseCopy& one : copies) {
      (one.tensor == output ? arguments.output : arguments.inputs.at(one.tensor)) = {one.memory.get()};
      if (one.tensor != output) one.copy({{given.inputs.at(one.tensor)}, {one.memory.get()}});
    }
    kernel(arguments);
    if (copies.back().tensor == output) copies.back().copy({{arguments.output}, given.output});
  };
}

}  // namespace

Variants variants_with_dense_copies(detail::Device& device, const Problem& problem, std::size_t group_size) {
  const auto dense = std::make_shared<Problem>(problem);
  for (std::size_t i = 0; i < problem.strides.size(); ++i) {
    if (!device.takes_strides(problem, i)) dense->strides[i].clear();
  }
  if (dense->strides == problem.strides) return device.variants(problem, group_size);
  Variants variants = device.variants(*dense, group_size);
  for (Variant& variant : variants) {
    variant.build = [&device, &problem, dense, build = variant.build] {
      return between_copies(device, problem, *dense, build());
    };
  }
  return variants;
}

}  // namespace opsweep
