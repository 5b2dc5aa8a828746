#include "harness/trial/guarded_tensor.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/arithmetic.h"
#include "core/strides.h"

namespace opsweep {
namespace {

constexpr std::size_t least_guard = 256;

struct Layout {
  std::size_t front;
  std::size_t total;
};

Layout layout_of(const BackendInfo& backend, const TensorInfo& info, const Placement& placement) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t alignment = std::max(backend.alignment, traits_of(info.dtype).alignment);
  const std::size_t shift = round_up(placement.misalign * size_of(info.dtype), alignment);
  const std::size_t used = extent_bytes(info, placement.strides) + backend.padding;
  if (backend.memory != Memory::host) {
    // A simulator sees a stray read only if it leaves the buffer.
    const std::size_t guard = backend.emulated ? 0 : least_guard;
    const std::size_t front = round_up(guard, alignment) + shift;
    return {front, front + used + guard};
  }
  if (placement.misalign > 0 || placement.for_timing) return {shift, round_up(shift + used + least_guard, page)};
  const std::size_t total = round_up(least_guard + used + alignment, page);
  return {(total - used) / alignment * alignment, total};
}

/// Three values in turn, counted from the tensor's edge. They are large in any type, so that a stray read shows in the
/// result. An input's and the output's differ in `phase`, so that a stray copy of one onto the other shows too.
std::vector<std::byte> guard_bytes(std::size_t count, DataType type, std::size_t phase) {
  std::vector<std::byte> bytes(count);
  for (std::size_t i = 0; i < std::min<std::size_t>(count, 3); ++i)
    bytes[i] = static_cast<std::byte>((type == DataType::qasymm8 ? 0xFC : 0x7C) + (i + phase) % 3);
  for (std::size_t done = 3; done < count; done *= 2)
    std::memcpy(&bytes[done], bytes.data(), std::min(done, count - done));
  return bytes;
}

}  // namespace

GuardedTensor::GuardedTensor(Runner& runner, const TensorInfo& info, const Placement& placement, std::string name)
    : runner_(runner),
      name_(std::move(name)),
      info_(info),
      strides_(placement.strides),
      phase_(name_ == "the output" ? 2 : 0),
      extent_bytes_(extent_bytes(info, strides_)) {
  const Layout layout = layout_of(runner.info(), info, placement);
  front_ = guard_bytes(layout.front, info.dtype, phase_ + 2 * layout.front);
  back_ = guard_bytes(layout.total - layout.front - extent_bytes_, info.dtype, phase_);
  buffer_ = runner.allocate(layout.total, name_);
}

std::vector<GuardedTensor::Piece> GuardedTensor::pieces(Part part) const {
  std::vector<Piece> all;
  const std::size_t end = std::min(part.end, extent_bytes_);
  for (std::size_t offset = part.begin; offset < end; offset += piece_bytes) {
    Piece& piece = all.emplace_back(Piece{offset, std::min(piece_bytes, end - offset), {}, {}});
    if (offset == 0) piece.front = front_;
    if (offset + piece.bytes == extent_bytes_) piece.back = back_;
  }
  std::ranges::reverse(all);
  return all;
}

Place GuardedTensor::place_of(const Piece& piece) const {
  return {*buffer_, front_.size() + piece.offset - piece.front.size()};
}

void GuardedTensor::store(Part part, const std::function<void(std::size_t, std::span<std::byte>)>& set) const {
  for (const Piece& piece : pieces(part)) {
    const std::span<std::byte> sent = runner_.write(place_of(piece), piece.total());
    std::copy(piece.front.begin(), piece.front.end(), sent.begin());
    set(piece.offset, sent.subspan(piece.front.size(), piece.bytes));
    std::copy_backward(piece.back.begin(), piece.back.end(), sent.end());
  }
}

std::vector<std::byte> GuardedTensor::with_gaps(std::span<const std::byte> contents) const {
  std::vector<std::byte> extent = guard_bytes(extent_bytes_, info_.dtype, phase_);
  for_each_run(info_, strides_, [&](std::size_t dense, std::size_t strided, std::size_t count) {
    std::memcpy(&extent[strided], &contents[dense], count);
  });
  return extent;
}

void GuardedTensor::write(std::span<const std::byte> contents) const {
  std::vector<std::byte> extent;
  if (!strides_.empty()) contents = extent = with_gaps(contents);
  store({}, [&](std::size_t offset, std::span<std::byte> piece) {
    std::memcpy(piece.data(), &contents[offset], piece.size());
  });
}

void GuardedTensor::fill(std::byte value, Part part) const {
  if (!strides_.empty()) {
    write(std::vector(bytes(), value));
    return;
  }
  store(part, [&](std::size_t /*offset*/, std::span<std::byte> piece) {
    std::memset(piece.data(), static_cast<int>(value), piece.size());
  });
}

void GuardedTensor::reserve_inspection() const {
  runner_.reserve(front_.size() + std::min(extent_bytes_, piece_bytes) + back_.size());
}

void GuardedTensor::inspect(const Visit& visit, std::string& damage, Part part) const {
  if (strides_.empty()) {
    inspect_extent(visit, damage, part);
    return;
  }
  const auto extent = std::make_shared<std::vector<std::byte>>(extent_bytes_);
  const auto collect = [this, extent, visit, part, &damage](std::size_t offset, std::span<const std::byte> piece) {
    std::memcpy(&(*extent)[offset], piece.data(), piece.size());
    if (offset > 0) return;  // The first piece comes last.
    std::vector<std::byte> contents(bytes());
    for_each_run(info_, strides_, [&](std::size_t dense, std::size_t strided, std::size_t count) {
      std::memcpy(&contents[dense], &(*extent)[strided], count);
    });
    visit(part.begin, std::span(contents).subspan(part.begin, std::min(part.end, contents.size()) - part.begin));
    const std::optional<std::size_t> at = first_changed_byte(with_gaps(contents), *extent);
    if (at && damage.empty()) damage = fmt::format("wrote into a gap of {}, {} bytes from its start", name_, *at);
  };
  inspect_extent(collect, damage, {});
}

void GuardedTensor::inspect_extent(const Visit& visit, std::string& damage, Part part) const {
  for (const Piece& piece : pieces(part)) {
    runner_.read(place_of(piece), piece.total(), [this, piece, visit, &damage](std::span<const std::byte> found) {
      visit(piece.offset, found.subspan(piece.front.size(), piece.bytes));
      if (damage.empty()) damage = guard_damage(piece, found);
    });
  }
}

std::string GuardedTensor::guard_damage(const Piece& piece, std::span<const std::byte> found) const {
  if (const std::optional<std::size_t> at = first_changed_byte(piece.front, found))
    return fmt::format("wrote out of bounds, {} bytes before the start of {}", front_.size() - *at, name_);
  if (const std::optional<std::size_t> at = first_changed_byte(piece.back, found.last(piece.back.size())))
    return fmt::format("wrote out of bounds, at byte {} past the end of {}", *at + 1, name_);
  return "";
}

}  // namespace opsweep
