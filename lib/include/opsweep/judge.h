// opsweep's verdict on an output that you computed yourself:
//
//   const Verdict verdict = judge(Softmax{}, {info}, {input.data()}, output.data());
//   EXPECT_TRUE(verdict.passed) << verdict.reason;
#pragma once

#include <opsweep/reference.h>

namespace opsweep {

struct Verdict {
  bool passed = false;       ///< Every judged element is within its bound, and there is at least one.
  std::uint64_t judged = 0;  ///< Elements. One with no defined answer, such as a sum that may overflow, is left out.
  std::uint64_t wrong = 0;
  double worst_ratio = 0;  ///< The largest error over its bound.
  std::string reason{};    ///< Unless it passed: what the wrong elements share, and the first of them.
};

/// `data` and `output` are host memory, and `output` is the tensor that `validate` describes.
/// Throws InvalidArgument as `validate` does.
[[nodiscard]] OPSWEEP_API Verdict judge(const Operation& operation, const std::vector<TensorInfo>& inputs,
                                        const std::vector<const void*>& data, const void* output,
                                        const ReferenceOptions& options = {});

}  // namespace opsweep
