#pragma once

#include <opsweep/plugin.h>

#include <deque>

#include "core/problem.h"

namespace opsweep::plugin {

/// A problem as plugin.h describes it, with the storage that its pointers need.
class CProblem {
 public:
  /// `setting` brings the fields that come from the backend: threads and OpenCL handles.
  CProblem(Problem problem, std::string variant, const opsweep_problem& setting);
  CProblem(const CProblem&) = delete;
  CProblem& operator=(const CProblem&) = delete;
  ~CProblem() = default;

  [[nodiscard]] const opsweep_problem* get() const { return &described_; }

 private:
  const opsweep_tensor* describe(const std::string& name, std::size_t index, const void* constant);

  Problem problem_;
  std::deque<std::string> texts_;
  std::deque<std::vector<double>> numbers_;
  std::deque<Strides> strides_;
  std::deque<opsweep_param> params_;
  std::deque<opsweep_tensor> tensors_;
  std::vector<const opsweep_param*> param_list_;
  std::vector<const opsweep_tensor*> input_list_;
  opsweep_problem described_;
};

}  // namespace opsweep::plugin
