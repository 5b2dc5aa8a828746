// The worker's side of runner/protocol.h. Steps are queued and sent together, since a round trip between two processes
// takes longer than a small case does. Any function that queues one may send those before it, and so throw as `wait`.
#pragma once

#include <opsweep/backend.h>

#include <functional>

#include "harness/cases/case.h"
#include "harness/runner/protocol.h"
#include "harness/timing/control.h"

namespace opsweep {

/// A buffer or a kernel in a runner, released when the last copy goes. The Runner must outlive it.
using Handle = std::shared_ptr<const std::uint64_t>;

struct Place {
  std::uint64_t buffer;
  std::size_t offset;
};

struct PreparedKernel {
  Handle handle;
  std::string variant{};
  double prepare_ns = 0;
  Arithmetic declared{};
};

struct KernelChoice {
  std::string variant{};
  std::size_t group_size = 0;
  int threads = 0;  ///< 0 keeps those that the backend was opened with.
  Arithmetic allowed{};
};

/// It is no opsweep::Error, so that the pipeline lets it pass.
struct DeviceLost : std::runtime_error {
  using std::runtime_error::runtime_error;
};

enum class Use { judged, timed };

/// The right to use a device that other workers share. It ends with its last copy.
using Turn = std::shared_ptr<void>;

struct RunnerLink {
  SharedArea& shared;
  std::function<std::string(std::string request)> exchange;  ///< Gives the reply.
  std::function<Turn(Use)> take_turn = [](Use) { return Turn(); };
};

class Runner {
 public:
  using Visit = std::function<void(std::span<const std::byte>)>;

  /// Opens the backend.
  explicit Runner(RunnerLink link);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner();

  [[nodiscard]] const BackendInfo& info() const { return info_; }

  // These three wait.
  std::vector<std::string> variants(const Case& valid, const Arithmetic& allowed);
  PreparedKernel prepare(const Case& valid, const std::vector<HostTensor>& inputs, const KernelChoice& choice);
  /// Each way to copy so many 32-bit words.
  std::vector<PreparedKernel> prepare_copies(std::size_t words);

  /// For host memory `bytes` is a multiple of a page.
  Handle allocate(std::size_t bytes, const std::string& name);
  /// The caller fills the result before it queues anything else.
  std::span<std::byte> write(Place to, std::size_t bytes);
  void read(Place from, std::size_t bytes, Visit visit);
  void copy(Place from, Place to, std::size_t bytes);
  /// Sees to it that the next `bytes` are read in the same request as the steps from here to them.
  void reserve(std::size_t bytes);

  void run(const PreparedKernel& kernel, std::span<const Place> tensors);
  void start_sample(const PreparedKernel& kernel, std::span<const Place> tensors, bool cold, Controlled& sample);
  /// Times the control again. Reads that must follow the call closely go before it.
  void end_sample(Controlled& sample);

  /// Carries out all that is queued. Throws Unsupported, BuildError, Error, DeviceLost or std::bad_alloc for a step
  /// that failed.
  void wait();
  /// Forgets the queued steps, whose visitors an exception may have left dangling.
  void abandon();

  /// Each request takes a turn for itself. This holds one across many, so that their wall time has no waiting in it.
  [[nodiscard]] Turn take_timed_turn() {
    wait();
    return link_.take_turn(Use::timed);
  }

  /// What a kernel did to its process since this was last asked; empty if nothing.
  std::string take_complaint();

 private:
  struct Step;

  Handle new_handle();
  std::size_t take_shared(std::size_t bytes);

  RunnerLink link_;
  BackendInfo info_;
  bool spell_out_ = false;
  std::vector<Step> steps_;
  std::size_t shared_used_ = 0;
  std::uint64_t handles_ = 0;
  std::string complaint_;
};

}  // namespace opsweep
