// A runner's buffers. Host memory lies between two pages that cannot be accessed, and is private to the runner: shared
// memory would lack huge pages, and time a kernel on other memory than its users have.
#pragma once

#include <opsweep/backend.h>

#include <map>

namespace opsweep {

/// Small buffers are kept for later cases, since making one takes longer than a small case does.
class BufferPool {
 public:
  /// Throws Unsupported or std::bad_alloc if there is no room.
  void allocate(const Backend& backend, std::uint64_t number, std::size_t bytes, const std::string& name);
  void release(std::uint64_t number);

  [[nodiscard]] const Tensor& at(std::uint64_t number) const { return in_use_.at(number).bytes; }

  /// For a signal handler: says which buffer's guard page holds `address`, or gives an empty text.
  [[nodiscard]] std::string_view guard_page_at(const void* address) const;

 private:
  struct Buffer {
    std::shared_ptr<void> mapping;  ///< Null on a device.
    Tensor bytes;
    bool reusable = false;
    std::string access_before{};
    std::string access_after{};
  };

  std::map<std::uint64_t, Buffer> in_use_;
  std::multimap<std::size_t, Buffer> spare_;
};

inline TensorInfo byte_tensor(std::size_t count) { return {{static_cast<std::int64_t>(count)}, DataType::qasymm8}; }

}  // namespace opsweep
