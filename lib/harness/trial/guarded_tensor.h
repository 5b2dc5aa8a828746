#pragma once

#include "harness/runner/runner.h"

namespace opsweep {

struct Placement {
  std::size_t misalign = 0;  ///< Elements.
  bool for_timing = false;   ///< Aligned as an allocator would, rather than against a guard page.
  Strides strides{};
};

/// A tensor in a runner with known bytes on both sides. In host memory it also touches a page that cannot be
/// accessed: at its end, or if it is misaligned, just before its start. The gaps of a strided tensor hold known bytes
/// too, and callers see only its elements, as if it were dense. Every function only queues its steps.
class GuardedTensor {
 public:
  /// Bytes of the tensor. A part that reaches one of its ends takes in the guard there.
  struct Part {
    std::size_t begin = 0;
    std::size_t end = SIZE_MAX;
  };
  using Visit = std::function<void(std::size_t offset, std::span<const std::byte> piece)>;

  GuardedTensor(Runner& runner, const TensorInfo& info, const Placement& placement, std::string name);

  [[nodiscard]] Place place() const { return {*buffer_, front_.size()}; }
  [[nodiscard]] std::size_t bytes() const { return info_.bytes(); }
  /// With the gaps.
  [[nodiscard]] std::size_t extent() const { return extent_bytes_; }

  void write(std::span<const std::byte> contents) const;
  void fill(std::byte value, Part part) const;

  /// Call before the kernel's step, so that the first piece of `inspect` is read at once when the kernel returns.
  void reserve_inspection() const;
  /// Shows `visit` the contents, the last piece first: work that a kernel left running gets there last.
  /// If `damage` is empty and a guard was overwritten, says there where.
  void inspect(const Visit& visit, std::string& damage, Part part) const;

 private:
  /// A small tensor is one piece with its guards, since each transfer to a device has a fixed cost.
  struct Piece {
    std::size_t offset;
    std::size_t bytes;
    std::span<const std::byte> front;
    std::span<const std::byte> back;

    [[nodiscard]] std::size_t total() const { return front.size() + bytes + back.size(); }
  };

  [[nodiscard]] std::vector<Piece> pieces(Part part) const;
  [[nodiscard]] Place place_of(const Piece& piece) const;
  /// `set(offset, bytes)` gives each piece its contents.
  void store(Part part, const std::function<void(std::size_t, std::span<std::byte>)>& set) const;
  void inspect_extent(const Visit& visit, std::string& damage, Part part) const;
  /// Of a strided tensor: `contents` with known bytes in the gaps.
  [[nodiscard]] std::vector<std::byte> with_gaps(std::span<const std::byte> contents) const;
  [[nodiscard]] std::string guard_damage(const Piece& piece, std::span<const std::byte> found) const;

  Runner& runner_;
  std::string name_;
  TensorInfo info_;
  Strides strides_;
  std::size_t phase_;
  std::size_t extent_bytes_;  ///< With the gaps. Pieces are cut from these.
  std::vector<std::byte> front_;
  std::vector<std::byte> back_;
  Handle buffer_;
};

}  // namespace opsweep
