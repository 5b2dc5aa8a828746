// Vector folders: cases.json, and tensors as .npy files. Every function throws UsageError.
#pragma once

#include <opsweep/backend.h>
#include <opsweep/reference.h>

#include "report/report.h"
#include "select/sweep_case.h"

namespace opsweep {

/// Reads the headers of the inputs too, so that a bad one is found before any case runs.
std::vector<SweepCase> read_vector_folder(const std::string& folder);

/// Who computed the folder's outputs. Unless it says, the name is `files`.
BackendInfo read_folder_backend(const std::string& folder);

/// Empty unless the folder came from a model.
std::optional<Model> read_folder_model(const std::string& folder);

/// A case on the caller's files, named as the operator names its inputs. Giving an optional input asks for it.
SweepCase case_from_files(const OperatorKeys& op, Params params,
                          const std::vector<std::pair<std::string, std::string>>& inputs);

/// From the case's files if it has any, else from the seed.
std::vector<HostTensor> load_inputs(const SweepCase& valid, std::uint64_t seed, int threads);

/// Writes them into `folder`/`subfolder`.
void write_case_inputs(const std::string& folder, const std::string& subfolder, const SweepCase& valid,
                       const std::vector<HostTensor>& inputs);

/// The same, with the rounded reference and, if there is one, an output.
void write_case_tensors(const std::string& folder, const std::string& subfolder, const SweepCase& valid,
                        const std::vector<HostTensor>& inputs, const HostTensor* output);

/// Collects the cases whose tensors were written, and writes cases.json.
class VectorIndex {
 public:
  void add(const SweepCase& valid, const std::string& name, const std::string& subfolder, bool has_expected = true,
           const std::string& arithmetic = {});
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  void write(const std::string& folder) const;

 private:
  std::vector<std::string> entries_;
};

}  // namespace opsweep
