// Asks what a case would notice. A slip is the output of a kernel that is wrong in one plain way; a case that passes
// one is blind to it.
#pragma once

#include <map>

#include "harness/cases/case.h"
#include "harness/verdict/meets.h"

namespace opsweep {

enum class Slip { zeros, lost_term, lower_precision };

constexpr std::array<std::string_view, 3> choice_names(Slip /*tag*/) {
  return {"zeros", "a lost term", "the next lower precision"};
}

/// Only a case that adds up terms can lose one, or their precision.
bool can_happen(Slip slip, const Case& valid);

/// Rounds the factors of a product to the float format that `operands` names.
std::vector<HostTensor> with_rounded_factors(const std::vector<HostTensor>& inputs, Arithmetic::Operands operands);

/// The slips of one case on its inputs. Both must outlive this.
class Slips {
 public:
  Slips(const Case& valid, const std::vector<HostTensor>& inputs);

  /// It looks at the first few thousand elements alone, so a large case costs little, and may be sharper than it says.
  bool is_rejected(Slip slip, const ReferenceOptions& options);

  /// A Confirmation for an output of this case whose kernel cannot be asked to run probes.
  std::optional<bool> confirm_from_output(const void* output, const ReferenceOptions& judged_under,
                                          const Arithmetic& candidate);

 private:
  [[nodiscard]] Computed computed(const std::vector<HostTensor>& inputs, const void* output) const;
  [[nodiscard]] std::vector<HostTensor> without_a_term() const;
  [[nodiscard]] HostTensor output_of(const std::vector<HostTensor>& inputs) const;

  const Case& case_;
  const std::vector<HostTensor>& inputs_;
  std::map<std::pair<Slip, int>, HostTensor> outputs_;  ///< By slip, and the bits that it keeps.
};

}  // namespace opsweep
