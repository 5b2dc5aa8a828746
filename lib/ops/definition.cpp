#include "ops/definition.h"

#include <algorithm>
#include <cmath>

namespace opsweep::ops {

Workload one_pass(const Problem& problem) {
  Workload work{problem.output.bytes(), std::max(problem.output.elements(), problem.inputs[0].elements())};
  for (const TensorInfo& input : problem.inputs) work.bytes += input.bytes();
  return work;
}

void check_tensor(const TensorInfo& tensor, std::string_view name) {
  constexpr int max_offset = 65535;
  require(tensor.shape.size() <= max_rank, "{} has rank {}; the limit is {}", name, tensor.shape.size(), max_rank);
  double elements = 1;
  for (const std::int64_t size : tensor.shape) {
    elements *= static_cast<double>(size);
    if (size >= 1 && elements <= 0x1p48) continue;
    throw InvalidArgument(fmt::format("{} has shape {}; {}", name, to_string(tensor.shape),
                                      size < 1 ? "every dimension must be at least 1" : "the limit is 2^48 elements"));
  }
  const TypeTraits& traits = traits_of(tensor.dtype);
  const auto row = static_cast<std::size_t>(tensor.shape.empty() ? 1 : tensor.shape.back());
  require(row % traits.block_elements == 0, "{} has rows of {} elements; {} stores whole blocks of {}", name, row,
          name_of(tensor.dtype), traits.block_elements);
  if (!is_quantized(tensor.dtype)) return;
  const auto [scale, offset] = tensor.qinfo;
  require(std::isfinite(scale) && scale > 0, "{} has scale {}; it must be finite and positive", name, scale);
  require(offset >= -max_offset && offset <= max_offset, "{} has offset {} (use -65535 to 65535)", name, offset);
  require(traits.takes_offset || offset == 0, "{} has offset {}; {} takes only 0", name, offset, name_of(tensor.dtype));
}

void check_type(DataType type, std::string_view name, std::initializer_list<DataType> allowed) {
  if (std::ranges::find(allowed, type) != allowed.end()) return;
  throw InvalidArgument(
      fmt::format("{} cannot be {} (use {})", name, name_of(type), comma_list(allowed, name_of<DataType>)));
}

void check_float(DataType type, std::string_view name) {
  check_type(type, name, {DataType::f32, DataType::f16, DataType::bf16});
}

void check_same_or_f32(DataType type, std::string_view name, DataType input) {
  input == DataType::f32 ? check_type(type, name, {input}) : check_type(type, name, {input, DataType::f32});
}

void check_no_blocks(DataType type, std::string_view name) {
  require(traits_of(type).block_elements == 1, "{} cannot be {}, whose elements lie in blocks", name, name_of(type));
}

void check_strides(const TensorInfo& tensor, const Strides& strides, std::string_view name, bool is_output) {
  if (strides.empty()) return;
  const Shape& shape = tensor.shape;
  require(strides.size() == shape.size(), "{} has {} dimensions, but {} strides", name, shape.size(), strides.size());
  const auto block = static_cast<std::int64_t>(traits_of(tensor.dtype).block_elements);
  std::vector<std::pair<std::int64_t, std::int64_t>> steps;
  double reach = 0;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    reach += static_cast<double>(strides[d]) * static_cast<double>(shape[d] - 1);
    require(strides[d] >= 0 && reach < 0x1p48,
            "{} has the stride {}; strides must be 0 or more, and span under 2^48 elements", name, strides[d]);
    require(block == 1 || (d + 1 == shape.size() ? strides[d] == 1 : strides[d] % block == 0),
            "{} has the stride {}; {} needs a last stride of 1, and whole blocks of {} in the others", name, strides[d],
            name_of(tensor.dtype), block);
    if (shape[d] > 1) steps.emplace_back(strides[d], shape[d]);
  }
  std::ranges::sort(steps);
  std::int64_t covered = 1;
  for (const auto& [stride, size] : steps) {
    require(!is_output || stride >= covered, "{} has the stride {}, which makes its elements overlap", name, stride);
    covered += stride * (size - 1);
  }
}

void check_shape(const TensorInfo& tensor, std::string_view name, const Shape& wanted) {
  if (tensor.shape == wanted) return;
  throw InvalidArgument(
      fmt::format("{} has shape {}, but must have {}", name, to_string(tensor.shape), to_string(wanted)));
}

void check_rank(const TensorInfo& tensor, std::string_view name, std::size_t rank) {
  if (tensor.shape.size() == rank) return;
  throw InvalidArgument(
      fmt::format("{} has shape {}, but must have {} dimensions", name, to_string(tensor.shape), rank));
}

void check_qinfo(const Quantization& qinfo, std::string_view name, const std::vector<Quantization>& allowed) {
  if (std::ranges::find(allowed, qinfo) != allowed.end()) return;
  throw InvalidArgument(fmt::format("{} cannot be {} here (use {})", name, to_string(qinfo),
                                    comma_list(allowed, [](const Quantization& q) { return to_string(q); })));
}

std::size_t resolve_axis(int axis, const Shape& shape) {
  const int rank = static_cast<int>(shape.size());
  require(rank > 0, "a scalar has no axis {} (give it a dimension)", axis);
  if (axis >= -rank && axis < rank) return static_cast<std::size_t>(axis < 0 ? axis + rank : axis);
  throw InvalidArgument(
      fmt::format("axis {} is out of range for shape {} (use {} to {})", axis, to_string(shape), -rank, rank - 1));
}

std::size_t span_of(const Shape& shape, std::size_t first, std::size_t last) {
  std::size_t product = 1;
  for (std::size_t i = first; i < last; ++i) product *= static_cast<std::size_t>(shape[i]);
  return product;
}

Lines lines_along(const Shape& shape, std::size_t axis) {
  return {span_of(shape, 0, axis), span_of(shape, axis, axis + 1), span_of(shape, axis + 1, shape.size())};
}

}  // namespace opsweep::ops
