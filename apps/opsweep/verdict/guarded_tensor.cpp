#include "verdict/guarded_tensor.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <list>

namespace opsweep {
namespace {

constexpr std::size_t least_guard = 256;
constexpr std::size_t piece_bytes = 16U << 20U;

std::size_t round_up(std::size_t value, std::size_t step) { return (value + step - 1) / step * step; }
std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }
TensorInfo byte_tensor(std::size_t count) { return {{static_cast<std::int64_t>(count)}, DataType::qasymm8}; }

struct GuardPage {
  const std::byte* start;
  std::string message;
};

std::list<GuardPage>& guard_pages() {
  static std::list<GuardPage> pages;
  return pages;
}

/// `bytes`, a multiple of a page, between two pages that cannot be accessed.
std::shared_ptr<void> map_between_guards(std::size_t bytes, const std::string& name) {
  const std::size_t page = page_size();
  void* mapped = mmap(nullptr, bytes + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  auto* start = static_cast<std::byte*>(mapped);
  std::list<GuardPage>& pages = guard_pages();
  const auto first = pages.insert(pages.end(), {{start, "an access before the start of " + name},
                                                {start + page + bytes, "an access past the end of " + name}});
  std::shared_ptr<void> mapping(start + page, [=](void* /*usable*/) {
    guard_pages().erase(first, std::next(first, 2));
    munmap(start, bytes + 2 * page);
  });
  if (mprotect(mapping.get(), bytes, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  if (bytes >= piece_bytes / 4) madvise(mapping.get(), bytes, MADV_HUGEPAGE);
  return mapping;
}

}  // namespace

struct GuardedTensor::Layout {
  Layout(const BackendInfo& backend, const TensorInfo& info, Placement placement) {
    const std::size_t alignment = std::max(backend.alignment, size_of(info.dtype));
    const std::size_t shift = round_up(placement.misalign * size_of(info.dtype), alignment);
    const std::size_t used = info.bytes() + backend.padding;
    if (backend.memory == Memory::opencl) {
      // A simulator sees a stray read only if it leaves the buffer.
      const std::size_t guard = backend.emulated ? 0 : least_guard;
      front = round_up(guard, alignment) + shift;
      total = front + used + guard;
    } else if (placement.misalign > 0 || placement.for_timing) {
      front = shift;
      total = round_up(front + used + least_guard, page_size());
    } else {
      total = round_up(least_guard + used + alignment, page_size());
      front = (total - used) / alignment * alignment;
    }
  }

  std::size_t front;
  std::size_t total;
};

GuardedTensor::GuardedTensor(const Backend& backend, const TensorInfo& info, Placement placement, std::string name)
    : GuardedTensor(backend, info, Layout(backend.info(), info, placement), std::move(name)) {}

GuardedTensor::GuardedTensor(const Backend& backend, const TensorInfo& info, const Layout& layout, std::string name)
    : name_(std::move(name)),
      front_(layout.front),
      back_(layout.total - layout.front - info.bytes()),
      mapping_(backend.info().memory == Memory::host ? map_between_guards(layout.total, name_) : nullptr),
      whole_(mapping_ ? backend.wrap(byte_tensor(layout.total), mapping_.get())
                      : backend.allocate(byte_tensor(layout.total))),
      tensor_(whole_.view(info, front_)) {
  if (front_ > 0) bytes_at(0, front_).write(guard_bytes(front_));
  if (back_ > 0) bytes_at(front_ + info.bytes(), back_).write(guard_bytes(back_));
}

Tensor GuardedTensor::bytes_at(std::size_t offset, std::size_t count) const {
  return whole_.view(byte_tensor(count), offset);
}

/// Large as any type, so that a stray read shows in the result. They differ from place to place and from
/// tensor to tensor, so that a stray copy of one guard onto another shows too.
std::vector<std::byte> GuardedTensor::guard_bytes(std::size_t count) const {
  const unsigned large = tensor_.info().dtype == DataType::qasymm8 ? 0xFC : 0x7C;
  const std::size_t salt = name_ == "the output" ? 2 : 0;
  std::vector<std::byte> bytes(count);
  for (std::size_t i = 0; i < count; ++i) bytes[i] = static_cast<std::byte>(large + (i + salt) % 3);
  return bytes;
}

void GuardedTensor::fill(std::byte value) const {
  const std::size_t bytes = tensor_.info().bytes();
  const std::vector<std::byte> piece(std::min(bytes, piece_bytes), value);
  for (std::size_t offset = 0; offset < bytes; offset += piece_bytes) {
    const std::size_t count = std::min(piece_bytes, bytes - offset);
    bytes_at(front_ + offset, count).write({piece.data(), count});
  }
}

void GuardedTensor::read_pieces(const std::function<void(std::size_t, std::span<const std::byte>)>& visit) const {
  const std::size_t bytes = tensor_.info().bytes();
  if (mapping_) {
    visit(0, {static_cast<const std::byte*>(mapping_.get()) + front_, bytes});
    return;
  }
  std::vector<std::byte> piece;
  for (std::size_t offset = 0; offset < bytes; offset += piece_bytes) {
    piece.resize(std::min(piece_bytes, bytes - offset));
    bytes_at(front_ + offset, piece.size()).read(piece);
    visit(offset, piece);
  }
}

std::string GuardedTensor::damage() const {
  for (const bool before : {false, true}) {
    const std::size_t count = before ? front_ : back_;
    if (count == 0) continue;
    const std::vector<std::byte> found =
        bytes_at(before ? 0 : front_ + tensor_.info().bytes(), count).download<std::byte>();
    const auto at = static_cast<std::size_t>(std::ranges::mismatch(found, guard_bytes(count)).in1 - found.begin());
    if (at == count) continue;
    if (before) return fmt::format("wrote out of bounds, {} bytes before the start of {}", count - at, name_);
    return fmt::format("wrote out of bounds, at byte {} past the end of {}", at + 1, name_);
  }
  return "";
}

std::string_view guard_page_at(const void* address) {
  for (const GuardPage& page : guard_pages()) {
    if (address >= page.start && address < page.start + page_size()) return page.message;
  }
  return {};
}

}  // namespace opsweep
