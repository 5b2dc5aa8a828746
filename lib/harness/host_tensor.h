#pragma once

#include <opsweep/element.h>

#include <memory>
#include <optional>
#include <span>

namespace opsweep {

/// A tensor in the program's own memory. Its elements start undefined.
class HostTensor {
 public:
  /// Throws std::bad_alloc.
  explicit HostTensor(TensorInfo info);

  [[nodiscard]] const TensorInfo& info() const { return info_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::span<std::byte> bytes() { return bytes_; }
  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }
  [[nodiscard]] const void* data() const { return bytes_.data(); }

  [[nodiscard]] HostTensor copy() const;
  [[nodiscard]] bool same_bytes(const HostTensor& other) const;

  /// As stored: a float's value, or a code.
  [[nodiscard]] double get(std::size_t index) const { return load_element(info_.dtype, bytes_.data(), index); }
  void set(std::size_t index, double stored) { store_element(info_.dtype, bytes_.data(), index, stored); }

  /// What a real value is stored as, before rounding.
  [[nodiscard]] double to_stored(double real) const {
    return is_quantized(info_.dtype) ? real / info_.qinfo.scale + info_.qinfo.offset : real;
  }

 private:
  TensorInfo info_;
  std::size_t size_;
  std::unique_ptr<std::byte, void (*)(void*)> memory_;
  std::span<std::byte> bytes_;
};

std::vector<HostTensor> copies_of(const std::vector<HostTensor>& tensors);

/// The index of the first byte of `wanted` that `found`, which is at least as long, does not have.
std::optional<std::size_t> first_changed_byte(std::span<const std::byte> wanted, std::span<const std::byte> found);

inline std::vector<const void*> data_of(const std::vector<HostTensor>& tensors) {
  std::vector<const void*> data;
  data.reserve(tensors.size());
  for (const HostTensor& tensor : tensors) data.push_back(tensor.data());
  return data;
}

}  // namespace opsweep
