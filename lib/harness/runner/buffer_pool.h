// A runner's buffers, on the host or on a device, as tensors of its backend.
#pragma once

#include <opsweep/backend.h>

#include "harness/runner/guarded_memory.h"

namespace opsweep {

/// Small buffers are kept for later cases, since making one takes longer than a small case does.
class BufferPool {
 public:
  /// Throws Unsupported or std::bad_alloc if there is no room.
  void allocate(const Backend& backend, std::uint64_t number, std::size_t bytes, const std::string& name);
  void release(std::uint64_t number);

  [[nodiscard]] const Tensor& at(std::uint64_t number) const { return in_use_.at(number).bytes; }
  [[nodiscard]] const GuardedMemory& host_memory() const { return host_memory_; }

 private:
  struct Buffer {
    Tensor bytes;
    bool reusable = false;
  };

  GuardedMemory host_memory_;
  std::map<std::uint64_t, Buffer> in_use_;
  std::multimap<std::size_t, Tensor> spare_on_device_;
};

inline TensorInfo byte_tensor(std::size_t count) { return {{static_cast<std::int64_t>(count)}, DataType::qasymm8}; }

}  // namespace opsweep
