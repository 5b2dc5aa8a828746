// The parts of a Python runner that Python cannot do itself, shared with the C runner: guard pages, the floating-point
// mode, poison, eviction and the control. The package calls them through ctypes. This library needs only the C library,
// so that it brings no second OpenMP or C++ runtime into the user's process.
#include <new>

#include "harness/runner/guarded_memory.h"
#include "harness/runner/process_state.h"
#include "harness/timing/control.h"
#include "neon/processor.h"

#define EXPORTED extern "C" __attribute__((visibility("default")))

namespace {

using namespace opsweep;

GuardedMemory& memory() {
  static auto* const never_destroyed = new GuardedMemory;
  return *never_destroyed;
}

FloatMode& float_mode() {
  static FloatMode mode;
  return mode;
}

/// The text lives until the next one.
const char* kept(std::string text) {
  static std::string latest;
  latest = std::move(text);
  return latest.c_str();
}

}  // namespace

/// Notes the floating-point mode and takes over SIGSEGV. Gives the offset of SharedArea::bytes.
EXPORTED std::size_t begin_serving(SharedArea* shared) {
  float_mode() = FloatMode();
  memory().report_stray_accesses(*shared);
  return offsetof(SharedArea, bytes);
}

/// Null if there is no room.
EXPORTED void* allocate_guarded(std::uint64_t number, std::size_t bytes, const char* name) {
  try {
    return memory().allocate(number, bytes, name);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

EXPORTED void release_guarded(std::uint64_t number) { memory().release(number); }
EXPORTED const char* restore_float_mode() { return kept(float_mode().restore()); }
EXPORTED double control_nanoseconds() { return time_control(); }
EXPORTED const char* processor_name() { return kept(cpu::processor_name()); }
EXPORTED void evict(const std::byte* start, std::size_t bytes) { cpu::flush_from_caches({start, bytes}); }

EXPORTED void poison(bool on) {
  poison_heap(on);
  if (on) poison_stack();
}
