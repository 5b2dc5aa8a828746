#include "harness/trial/buffer_pool.h"

#include <bit>

namespace opsweep {

std::shared_ptr<const Tensor> BufferPool::borrow(std::size_t bytes) {
  // A simulator sees a stray access only at the true end of a buffer.
  if (bytes > 4U << 20U || backend_.info().emulated)
    return std::make_shared<Tensor>(backend_.allocate(byte_tensor(bytes)));
  const std::size_t size = std::bit_ceil(bytes);
  auto spare = spare_.extract(size);
  return {new Tensor(spare ? spare.mapped() : backend_.allocate(byte_tensor(size))), [this, size](const Tensor* lent) {
            spare_.emplace(size, *lent);
            delete lent;
          }};
}

}  // namespace opsweep
