// What a reference is given. Each operator defines `void reference::NAME(const Job&)`.
#pragma once

#include "core/problem.h"
#include "reference/emitter.h"

namespace opsweep::reference {

/// An input's elements, by their index in the flattened tensor.
class Input {
 public:
  Input(const TensorInfo& info, const void* data)
      : type_(info.dtype), qinfo_(is_quantized(info.dtype) ? info.qinfo : Quantization{}), data_(data) {}

  [[nodiscard]] double real(std::size_t i) const {
    return (load_element(type_, data_, i) - qinfo_.offset) * qinfo_.scale;
  }
  /// The stored integer, for a type that is not a float.
  [[nodiscard]] std::int64_t code(std::size_t i) const {
    return static_cast<std::int64_t>(load_element(type_, data_, i));
  }
  [[nodiscard]] bool quantized() const { return is_quantized(type_); }
  [[nodiscard]] const void* data() const { return data_; }

 private:
  DataType type_;
  Quantization qinfo_;
  const void* data_;
};

class Job {
 public:
  Job(const Problem& problem, const std::vector<const void*>& data, const Consumer& consume,
      const ReferenceOptions& options)
      : problem_(problem),
        data_(data),
        consume_(consume),
        model_(options.tolerance, problem.output.dtype, options.arithmetic),
        threads_(options.threads) {}

  [[nodiscard]] const Problem& problem() const { return problem_; }
  [[nodiscard]] Input input(std::size_t i) const { return {problem_.inputs[i], data_[i]}; }
  [[nodiscard]] const ErrorModel& model() const { return model_; }

  /// Calls `emit(i, out)` for each i below `count`; on a large problem, from several threads.
  template <class Emit>
  void for_each(std::size_t count, Emit emit) const {
    for_ranges(count, [&](std::size_t begin, std::size_t end, Emitter& out) {
      for (std::size_t i = begin; i < end; ++i) emit(i, out);
    });
  }

 private:
  void for_ranges(std::size_t count, const std::function<void(std::size_t, std::size_t, Emitter&)>& emit) const;

  const Problem& problem_;
  const std::vector<const void*>& data_;
  const Consumer& consume_;
  ErrorModel model_;
  int threads_;
};

}  // namespace opsweep::reference
