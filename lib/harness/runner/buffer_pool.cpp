#include "harness/runner/buffer_pool.h"

#include <sys/mman.h>
#include <unistd.h>

#include <bit>

namespace opsweep {
namespace {

const auto page_bytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));

std::shared_ptr<void> map_between_guards(std::size_t bytes) {
  void* mapped = mmap(nullptr, bytes + 2 * page_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  std::shared_ptr<void> mapping(static_cast<std::byte*>(mapped) + page_bytes,
                                [=](void* /*usable*/) { munmap(mapped, bytes + 2 * page_bytes); });
  if (mprotect(mapping.get(), bytes, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  if (bytes >= 4U << 20U) madvise(mapping.get(), bytes, MADV_HUGEPAGE);
  return mapping;
}

}  // namespace

void BufferPool::allocate(const Backend& backend, std::uint64_t number, std::size_t bytes, const std::string& name) {
  const bool on_host = backend.info().memory == Memory::host;
  // Guard pages, and a simulator, see a stray access only at the true end of a buffer, so its size must be exact.
  const bool reusable = on_host ? bytes <= 128U << 10U : bytes <= 4U << 20U && !backend.info().emulated;
  if (reusable && !on_host) bytes = std::bit_ceil(bytes);
  const auto make = [&]() -> Buffer {
    if (auto spare = spare_.extract(bytes)) return std::move(spare.mapped());
    if (!on_host) return {nullptr, backend.allocate(byte_tensor(bytes)), reusable};
    const std::shared_ptr<void> mapping = map_between_guards(bytes);
    return {mapping, backend.wrap(byte_tensor(bytes), mapping.get()), reusable};
  };
  Buffer& buffer = in_use_.emplace(number, make()).first->second;
  buffer.access_before = "an access before the start of " + name;
  buffer.access_after = "an access past the end of " + name;
}

void BufferPool::release(std::uint64_t number) {
  auto node = in_use_.extract(number);
  if (!node || !node.mapped().reusable) return;
  const std::size_t bytes = node.mapped().bytes.info().bytes();
  spare_.emplace(bytes, std::move(node.mapped()));
}

std::string_view BufferPool::guard_page_at(const void* address) const {
  for (const auto& [number, buffer] : in_use_) {
    if (!buffer.mapping) continue;
    const auto* start = static_cast<const std::byte*>(buffer.mapping.get());
    const std::byte* end = start + buffer.bytes.info().bytes();
    if (address >= start - page_bytes && address < start) return buffer.access_before;
    if (address >= end && address < end + page_bytes) return buffer.access_after;
  }
  return {};
}

}  // namespace opsweep
