#pragma once

#include <opsweep/backend.h>

#include <functional>

namespace opsweep {

struct Placement {
  std::size_t misalign = 0;  ///< Elements.
  bool for_timing = false;   ///< Aligned as an allocator would, rather than against a guard page.
};

/// A backend's tensor with known bytes on both sides. In host memory it also touches a page that cannot be
/// accessed: at its end, or if it is misaligned, just before its start.
class GuardedTensor {
 public:
  /// Throws Unsupported if there is no room.
  GuardedTensor(const Backend& backend, const TensorInfo& info, Placement placement, std::string name);

  [[nodiscard]] const Tensor& tensor() const { return tensor_; }

  /// Sets every byte of the tensor.
  void fill(std::byte value) const;

  /// Calls `visit(offset, bytes)` for the tensor's contents, a bounded piece at a time.
  void read_pieces(const std::function<void(std::size_t, std::span<const std::byte>)>& visit) const;

  /// Says where a guard was overwritten; empty if none was.
  [[nodiscard]] std::string damage() const;

 private:
  struct Layout;
  GuardedTensor(const Backend& backend, const TensorInfo& info, const Layout& layout, std::string name);

  [[nodiscard]] Tensor bytes_at(std::size_t offset, std::size_t count) const;
  [[nodiscard]] std::vector<std::byte> guard_bytes(std::size_t count) const;

  std::string name_;
  std::size_t front_;
  std::size_t back_;
  std::shared_ptr<void> mapping_;
  Tensor whole_;
  Tensor tensor_;
};

/// For a signal handler: says which tensor's guard page holds `address`, or gives an empty text.
std::string_view guard_page_at(const void* address);

}  // namespace opsweep
