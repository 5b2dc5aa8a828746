#include "harness/runner/guarded_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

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

const GuardedMemory* watched_memory = nullptr;
SharedArea* area_for_last_words = nullptr;

void on_stray_access(int /*signal*/, siginfo_t* info, void* /*context*/) {
  auto& words = area_for_last_words->last_words;
  watched_memory->guard_page_at(info->si_addr).copy(words.data(), words.size() - 1);
  note_lack_of_memory(*area_for_last_words);
  std::raise(SIGSEGV);  // The default action is back.
}

}  // namespace

void* GuardedMemory::allocate(std::uint64_t number, std::size_t bytes, const std::string& name) {
  const auto spare = spare_.extract(bytes);
  const Buffer buffer{spare ? spare.mapped() : map_between_guards(bytes), bytes,
                      "an access before the start of " + name, "an access past the end of " + name};
  in_use_.emplace(number, buffer);
  return buffer.mapping.get();
}

void GuardedMemory::release(std::uint64_t number) {
  const auto node = in_use_.extract(number);
  if (node && node.mapped().bytes <= 128U << 10U) spare_.emplace(node.mapped().bytes, node.mapped().mapping);
}

void GuardedMemory::report_stray_accesses(SharedArea& shared) const {
  watched_memory = this;
  area_for_last_words = &shared;
  struct sigaction action{};
  action.sa_sigaction = on_stray_access;
  action.sa_flags = static_cast<int>(SA_SIGINFO | SA_RESETHAND);
  sigaction(SIGSEGV, &action, nullptr);
}

std::string_view GuardedMemory::guard_page_at(const void* address) const {
  for (const auto& [number, buffer] : in_use_) {
    const auto* start = static_cast<const std::byte*>(buffer.mapping.get());
    const std::byte* end = start + buffer.bytes;
    if (address >= start - page_bytes && address < start) return buffer.access_before;
    if (address >= end && address < end + page_bytes) return buffer.access_after;
  }
  return {};
}

void note_lack_of_memory(SharedArea& shared) {
  if (errno == ENOMEM) shared.ran_out_of_memory = true;
}

}  // namespace opsweep
