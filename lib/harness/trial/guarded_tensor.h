#pragma once

#include <functional>

#include "harness/trial/buffer_pool.h"

namespace opsweep {

struct Placement {
  std::size_t misalign = 0;  ///< Elements.
  bool for_timing = false;   ///< Aligned as an allocator would, rather than against a guard page.
};

/// A backend's tensor with known bytes on both sides. In host memory it also touches a page that cannot be
/// accessed: at its end, or if it is misaligned, just before its start.
class GuardedTensor {
 public:
  using Visit = std::function<void(std::size_t offset, std::span<const std::byte> piece)>;

  /// Throws Unsupported or std::bad_alloc if there is no room.
  GuardedTensor(BufferPool& pool, const TensorInfo& info, Placement placement, std::string name);

  [[nodiscard]] const Tensor& tensor() const { return tensor_; }

  /// Each sets the guards too.
  void write(std::span<const std::byte> contents) const;
  void fill(std::byte value) const;

  /// Shows `visit` the tensor's contents, a piece at a time. Says where a guard was overwritten, if one was.
  [[nodiscard]] std::string inspect(const Visit& visit) const;

 private:
  struct Layout;
  GuardedTensor(BufferPool& pool, const TensorInfo& info, const Layout& layout, std::string name);

  /// Calls `move(begin, end)` for each piece of the whole. A small tensor is one piece with its guards, since each
  /// transfer to a device has a fixed cost.
  void for_pieces(const std::function<void(std::size_t, std::size_t)>& move) const;
  /// `set(offset, piece)` gives a piece its contents.
  void store(const std::function<void(std::size_t, std::span<std::byte>)>& set) const;
  [[nodiscard]] std::byte guard_byte(std::size_t position) const;
  [[nodiscard]] std::span<std::byte> staging(std::size_t begin, std::size_t end) const;

  std::string name_;
  std::size_t begin_;
  std::size_t end_;
  std::size_t total_;
  unsigned salt_;
  std::shared_ptr<void> mapping_;
  std::shared_ptr<const Tensor> whole_;
  Tensor tensor_;
};

/// For a signal handler: says which tensor's guard page holds `address`, or gives an empty text.
std::string_view guard_page_at(const void* address);

}  // namespace opsweep
