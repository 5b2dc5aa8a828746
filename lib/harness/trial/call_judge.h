// Gives the calls of one case their verdicts. The reference is the dear part, so calls are gathered first, and it is
// computed once for all that share their inputs. Equal outputs are kept, and judged, once.
#pragma once

#include <map>

#include "harness/cases/case.h"
#include "harness/trial/call.h"
#include "harness/verdict/tally.h"

namespace opsweep {

class CallJudge {
 public:
  explicit CallJudge(const Case& valid) : case_(valid) {}

  [[nodiscard]] const Case& judged_case() const { return case_; }

  /// May give `call` an equal output that is already kept.
  void add(Call& call);
  [[nodiscard]] std::uint64_t bytes_kept() const;
  void clear();

  /// The verdict on a kernel, from calls that were added. The error figures are the first call's, unless another
  /// fails. Gives the call that failed, or null.
  const Call* judge(std::span<const Call> calls, const ReferenceOptions& options, Result& result);

 private:
  struct Kept {
    const std::vector<HostTensor>* inputs;
    std::shared_ptr<const HostTensor> output;
    std::map<std::pair<Tolerance, std::string>, Tally> tallies{};  ///< By tolerance and arithmetic.
  };

  const Tally& tally_of(const Call& call, const ReferenceOptions& options);

  const Case& case_;
  std::vector<Kept> kept_;
};

}  // namespace opsweep
