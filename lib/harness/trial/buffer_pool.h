#pragma once

#include <opsweep/backend.h>

#include <map>

namespace opsweep {

/// A backend, with the small device buffers that earlier cases gave back: on a GPU, making a buffer takes longer
/// than a small case does.
class BufferPool {
 public:
  explicit BufferPool(Backend backend) : backend_(std::move(backend)) {}

  [[nodiscard]] const Backend& backend() const { return backend_; }

  /// At least `bytes` bytes, lent until the last copy of the pointer goes. The pool must outlive it.
  std::shared_ptr<const Tensor> borrow(std::size_t bytes);

 private:
  Backend backend_;
  std::multimap<std::size_t, Tensor> spare_;
};

inline TensorInfo byte_tensor(std::size_t count) { return {{static_cast<std::int64_t>(count)}, DataType::qasymm8}; }

}  // namespace opsweep
