// Tells a bug from a design choice: finds the tightest arithmetic under which a wrong output would be right.
#pragma once

#include <opsweep/reference.h>

#include "harness/verdict/result.h"

namespace opsweep {

/// An output, and what it was computed from. All memory is the host's.
struct Computed {
  Operation operation;
  std::vector<TensorInfo> inputs;
  std::vector<const void*> data;
  const void* output = nullptr;
};

/// Gives `visit` the reference's blocks until it returns false.
void visit_reference(const Computed& computed, const ReferenceOptions& options,
                     const std::function<bool(const ReferenceBlock&)>& visit);

/// Whether no element is wrong. It stops at the first that is, or after about `most` elements.
bool is_within(const Computed& computed, const ReferenceOptions& options, std::size_t most = SIZE_MAX);

/// The arithmetics that add to `declared` what bears on this operator and these types, tightest first.
std::vector<Arithmetic> looser_arithmetics(const Operation& operation, const std::vector<TensorInfo>& inputs,
                                           const Arithmetic& declared);

/// Whether a kernel keeps to an arithmetic beyond the one output; empty if that cannot be told. On ordinary data a
/// loose bound also passes a lost term, so one output is not enough.
using Confirmation = std::function<std::optional<bool>(const Arithmetic&)>;

/// For Result::meets: the first looser arithmetic that `failed` is within and that `confirm` upholds, as text.
std::string tightest_arithmetic(const Computed& failed, const ReferenceOptions& judged_under,
                                const Confirmation& confirm);

}  // namespace opsweep
