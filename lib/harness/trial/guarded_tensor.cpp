#include "harness/trial/guarded_tensor.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <list>
#include <utility>

#include "core/arithmetic.h"

namespace opsweep {
namespace {

constexpr std::size_t least_guard = 256;
constexpr std::size_t piece_bytes = 8U << 20U;

std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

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
  if (bytes >= piece_bytes / 2) madvise(mapping.get(), bytes, MADV_HUGEPAGE);
  return mapping;
}

}  // namespace

struct GuardedTensor::Layout {
  Layout(const BackendInfo& backend, const TensorInfo& info, Placement placement) {
    const std::size_t alignment = std::max(backend.alignment, traits_of(info.dtype).alignment);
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

GuardedTensor::GuardedTensor(BufferPool& pool, const TensorInfo& info, Placement placement, std::string name)
    : GuardedTensor(pool, info, Layout(pool.backend().info(), info, placement), std::move(name)) {}

GuardedTensor::GuardedTensor(BufferPool& pool, const TensorInfo& info, const Layout& layout, std::string name)
    : name_(std::move(name)),
      begin_(layout.front),
      end_(layout.front + info.bytes()),
      total_(layout.total),
      salt_(name_ == "the output" ? 2 : 0),
      mapping_(pool.backend().info().memory == Memory::host ? map_between_guards(total_, name_) : nullptr),
      whole_(mapping_ ? std::make_shared<Tensor>(pool.backend().wrap(byte_tensor(total_), mapping_.get()))
                      : pool.borrow(total_)),
      tensor_(whole_->view(info, begin_)) {}

/// Large in any type, so that a stray read shows in the result. An input's and the output's differ, so that a stray
/// copy of one onto the other shows too.
std::byte GuardedTensor::guard_byte(std::size_t position) const {
  const std::size_t distance = position < begin_ ? begin_ - position : position - end_;
  return static_cast<std::byte>((tensor_.info().dtype == DataType::qasymm8 ? 0xFC : 0x7C) + (distance + salt_) % 3);
}

void GuardedTensor::for_pieces(const std::function<void(std::size_t, std::size_t)>& move) const {
  // Pieces are cut at whole elements.
  for (std::size_t begin = 0, cut = begin_ + piece_bytes; begin < total_; cut += piece_bytes) {
    const std::size_t end = cut < end_ ? cut : total_;
    move(std::exchange(begin, end), end);
  }
}

std::span<std::byte> GuardedTensor::staging(std::size_t begin, std::size_t end) const {
  if (mapping_) return {static_cast<std::byte*>(mapping_.get()) + begin, end - begin};
  static std::vector<std::byte> piece;
  if (piece.size() < end - begin) piece.resize(end - begin);
  return {piece.data(), end - begin};
}

void GuardedTensor::store(const std::function<void(std::size_t, std::span<std::byte>)>& set) const {
  for_pieces([&](std::size_t begin, std::size_t end) {
    const std::span<std::byte> piece = staging(begin, end);
    const std::size_t first = std::max(begin, begin_);
    const std::size_t last = std::min(end, end_);
    for (std::size_t i = begin; i < first; ++i) piece[i - begin] = guard_byte(i);
    set(first - begin_, piece.subspan(first - begin, last - first));
    for (std::size_t i = last; i < end; ++i) piece[i - begin] = guard_byte(i);
    if (!mapping_) whole_->view(byte_tensor(piece.size()), begin).write(piece);
  });
}

void GuardedTensor::write(std::span<const std::byte> contents) const {
  store([&](std::size_t offset, std::span<std::byte> piece) {
    std::memcpy(piece.data(), &contents[offset], piece.size());
  });
}

void GuardedTensor::fill(std::byte value) const {
  store([&](std::size_t /*offset*/, std::span<std::byte> piece) {
    std::memset(piece.data(), static_cast<int>(value), piece.size());
  });
}

std::string GuardedTensor::inspect(const Visit& visit) const {
  std::string damage;
  for_pieces([&](std::size_t begin, std::size_t end) {
    const std::span<std::byte> piece = staging(begin, end);
    if (!mapping_) whole_->view(byte_tensor(piece.size()), begin).read(piece);
    const std::size_t first = std::max(begin, begin_);
    const std::size_t last = std::min(end, end_);
    for (std::size_t i = begin; i < first && damage.empty(); ++i) {
      if (piece[i - begin] != guard_byte(i))
        damage = fmt::format("wrote out of bounds, {} bytes before the start of {}", begin_ - i, name_);
    }
    visit(first - begin_, piece.subspan(first - begin, last - first));
    for (std::size_t i = last; i < end && damage.empty(); ++i) {
      if (piece[i - begin] != guard_byte(i))
        damage = fmt::format("wrote out of bounds, at byte {} past the end of {}", i - end_ + 1, name_);
    }
  });
  return damage;
}

std::string_view guard_page_at(const void* address) {
  for (const GuardPage& page : guard_pages()) {
    if (address >= page.start && address < page.start + page_size()) return page.message;
  }
  return {};
}

}  // namespace opsweep
