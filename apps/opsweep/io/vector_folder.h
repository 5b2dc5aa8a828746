// Vector folders: cases.json, and tensors as .npy files. Every function throws UsageError.
#pragma once

#include <opsweep/reference.h>

#include "datasets/core/case.h"

namespace opsweep {

/// Reads the headers of the inputs too, so that a bad one is found before any case runs.
std::vector<Case> read_vector_folder(const std::string& folder);

/// A case on the caller's files, named as the operator names its inputs. Giving an optional input asks for it.
Case case_from_files(const OperatorKeys& op, Params params,
                     const std::vector<std::pair<std::string, std::string>>& inputs);

/// From the case's files if it has any, else from the seed.
std::vector<HostTensor> load_inputs(const Case& valid, std::uint64_t seed, int threads);

std::vector<const void*> data_of(const std::vector<HostTensor>& tensors);

/// Writes them into `folder`/`subfolder`.
void write_case_inputs(const std::string& folder, const std::string& subfolder, const Case& valid,
                       const std::vector<HostTensor>& inputs);

/// The same, with the rounded reference and, if there is one, an output.
void write_case_tensors(const std::string& folder, const std::string& subfolder, const Case& valid,
                        const std::vector<HostTensor>& inputs, const HostTensor* output);

/// Collects the cases whose tensors were written, and writes cases.json.
class VectorIndex {
 public:
  void add(const Case& valid, const std::string& name, const std::string& subfolder, bool has_expected = true);
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  void write(const std::string& folder) const;

 private:
  std::vector<std::string> entries_;
};

}  // namespace opsweep
