#include <fmt/core.h>
#include <opsweep/tensor_info.h>

namespace opsweep {

std::size_t TensorInfo::elements() const {
  std::size_t count = 1;
  for (const std::int64_t size : shape) count *= static_cast<std::size_t>(size);
  return count;
}

bool TensorInfo::operator==(const TensorInfo& other) const {
  return dtype == other.dtype && shape == other.shape && (!is_quantized(dtype) || qinfo == other.qinfo);
}

Strides dense_strides(const Shape& shape) {
  Strides strides(shape.size(), 1);
  for (std::size_t d = shape.size(); d-- > 1;) strides[d - 1] = strides[d] * shape[d];
  return strides;
}

std::size_t extent_bytes(const TensorInfo& info, const Strides& strides) {
  if (strides.empty()) return info.bytes();
  std::int64_t last = 0;
  for (std::size_t d = 0; d < strides.size(); ++d) last += (info.shape.at(d) - 1) * strides[d];
  return TensorInfo{{last + 1}, info.dtype}.bytes();
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const std::int64_t size : shape) text.append(text.empty() ? "" : "x").append(std::to_string(size));
  return shape.empty() ? "scalar" : text;
}

std::string to_string(const Quantization& qinfo) { return fmt::format("{}:{}", qinfo.scale, qinfo.offset); }

std::string to_string(const TensorInfo& info) {
  const std::string text = fmt::format("{} {}", name_of(info.dtype), to_string(info.shape));
  return is_quantized(info.dtype) ? text + " at " + to_string(info.qinfo) : text;
}

}  // namespace opsweep
