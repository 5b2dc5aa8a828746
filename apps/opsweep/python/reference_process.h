// Asks a Python process about a user's operators. No kernel ever runs in that process.
// apps/python/opsweep/_serve/reference.py is the other side, and lists the requests.
#pragma once

#include <opsweep/custom_operator.h>

#include <map>

#include "python/python_file.h"

namespace opsweep {

/// Each process that calls it gets a reference process of its own. Every function throws UsageError if that fails.
class ReferenceProcess {
 public:
  ReferenceProcess(const PythonFile& file, std::string op) : file_(file), op_(std::move(op)) {}

  /// As JSON text.
  std::string dataset();
  /// Throws InvalidArgument if the reference raises an exception for these inputs.
  TensorInfo output(const Params& params, const std::vector<TensorInfo>& inputs);
  void compute(const Params& params, const std::vector<TensorInfo>& inputs, const std::vector<const void*>& data,
               const Arithmetic& arithmetic, std::span<ExactValue> exact);

  /// "estimated" or "given", once `output` has answered.
  [[nodiscard]] const std::string& kind_of_bound() const { return kind_of_bound_; }

 private:
  Channel& channel();
  nlohmann::ordered_json receive();
  [[nodiscard]] nlohmann::ordered_json request(std::string_view kind, const Params& params,
                                               const std::vector<TensorInfo>& inputs) const;

  const PythonFile& file_;
  std::string op_;
  std::string kind_of_bound_;
  pid_t owner_ = 0;
  std::unique_ptr<Channel> channel_;
  /// By request: the output, or why there is none. A case is validated many times.
  std::map<std::string, std::variant<TensorInfo, std::string>> outputs_;
};

}  // namespace opsweep
