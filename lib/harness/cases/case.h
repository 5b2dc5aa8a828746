#pragma once

#include <opsweep/backend.h>

#include "harness/cases/keys.h"

namespace opsweep {

/// One operator on one set of tensors.
struct Case {
  std::string name;  ///< What reports call it: its id, unless a vector folder gave it another name.
  std::string id;    ///< The one spelling, which is enough to rebuild the case.
  Params params;     ///< Every key that applies, defaults included.
  Operation operation;
  std::vector<TensorInfo> inputs;
  std::optional<TensorInfo> output;  ///< Empty if the operator cannot tell it.
  std::vector<bool> constant;        ///< For each input of a valid case: whether `prepare` is given its data.
  std::vector<Strides> strides;      ///< Likewise, and then for the output: how it lies in a kernel's memory.
  std::string rejection;             ///< Why validation refuses it; empty if it is valid.
  std::string expected_reason;       ///< What its dataset says that `rejection` must contain. No part of the id.

  [[nodiscard]] bool expects_rejection() const { return params.has("expect"); }
  /// Neither valid nor meant to be rejected, and so no part of a sweep.
  [[nodiscard]] bool left_out() const { return !rejection.empty() && !expects_rejection(); }
  /// The strides of a valid case, as `prepare` takes them.
  [[nodiscard]] PrepareOptions layout() const;
  /// Of all its tensors, for a valid case.
  [[nodiscard]] std::uint64_t bytes() const;
};

/// Throws UsageError if `dtype`, `shape` or a needed `qinfo` is missing. An invalid case is no error.
Case make_case(const OperatorKeys& op, Params params);

/// Takes types and shapes from `files`, one for each input. Keys in `params` that disagree are an error.
Case make_case_for_files(const OperatorKeys& op, const Params& params, const std::vector<TensorInfo>& files);

bool looks_like_case_id(std::string_view text);
Case parse_case_id(std::string_view id);

/// The inputs of a valid case. They depend on the seed and the id alone.
std::vector<HostTensor> make_inputs(const Case& valid, std::uint64_t seed, int threads = 1);

}  // namespace opsweep
