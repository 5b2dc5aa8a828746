// How a worker talks to a runner, the process that holds one backend. Whatever a kernel does to its process, the
// reference and the other backends are out of its reach. A runner only moves bytes and makes calls, so that it is easy
// to write in another language; every check stays in the worker. backend_server.cpp and the Python package each have
// one.
//
// A request is one line of JSON, a list of steps. The worker numbers buffers and kernels; AT is an offset into
// SharedArea::bytes, and PLACES holds [BUFFER, OFFSET] for each input and then for the output. ALLOWED is the
// arithmetic that the user allows, as --arithmetic takes it. CASE is a case's id, or if the runner's answer to "open"
// has "spell_out", the object that spelled_case.h describes.
//
//   Step                                                   Answer
//   ["open"]                                               BackendInfo's limits
//   ["variants", CASE, ALLOWED]                            names
//   ["constant", INPUT, BYTES, AT]                         (appends to that input's data for the next "prepare")
//   ["prepare", KERNEL, CASE, VARIANT, GROUP, THREADS,     [variant, nanoseconds, the arithmetic that it declares]
//    ALLOWED]
//   ["prepare_copy", KERNEL, WORDS, INDEX]                 whether the device has an INDEX-th way to copy
//   ["allocate", BUFFER, BYTES, NAME]                      (host memory lies between guard pages)
//   ["write" or "read", PLACE, BYTES, AT]
//   ["copy", FROM_PLACE, TO_PLACE, BYTES]
//   ["run", KERNEL, PLACES]                                (waits for the device)
//   ["sample", KERNEL, PLACES, COLD]                       [the control's nanoseconds before it, the call's]
//   ["control"]                                            nanoseconds
//   ["release", KERNEL or BUFFER]
//
// The reply is one line: {"answers": one for each step}, with "complaint" if a kernel changed the floating-point mode,
// and with "error": [KIND, message] if a step failed. After a failed step only releases are carried out.
#pragma once

#include <array>
#include <cstddef>

namespace opsweep {

/// After `device_lost` the runner is of no further use. So is one on OpenCL after `other`.
enum class RunnerError { unsupported, out_of_memory, build, other, not_offered, device_lost };

/// Memory that a runner shares with its worker and with the program, which reads the first two fields if it dies.
struct SharedArea {
  std::array<char, 256> last_words;  ///< The guard page that was hit.
  bool ran_out_of_memory;
  alignas(64) std::array<std::byte, 6U << 20U> bytes;
};

/// The most that one step moves through the shared area. What is left holds the guards.
inline constexpr std::size_t piece_bytes = 4U << 20U;

}  // namespace opsweep
