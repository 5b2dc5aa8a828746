// What a planted fault works with. The output is first computed rightly; the fault then spoils part of it.
#pragma once

#include <opsweep/backend.h>

#include "problem.h"

namespace opsweep::plugins {

using Values = std::vector<double>;

/// Picks elements of the output, by their flat index.
using Where = std::function<bool(std::size_t)>;

/// A tensor whose elements, floats or codes, can be changed freely.
struct Operand {
  TensorInfo info;
  Values values;
  /// Of a block format, which is stored from these and not from `values`.
  std::vector<std::uint8_t> blocks{};

  [[nodiscard]] std::size_t row_length() const {
    return info.shape.empty() ? 1 : static_cast<std::size_t>(info.shape.back());
  }
  [[nodiscard]] double lowest() const;
  /// Calls `visit` with each row along the last axis.
  void for_rows(const std::function<void(std::span<double>)>& visit);
  /// Turns a block format into f32, so that its values count.
  void decode();
  void map(const std::function<double(double)>& change);
  /// Lengthens each row to a multiple of `lanes`, as a vector kernel sees it.
  void pad_rows(std::size_t lanes, double spare);
};

/// A case to change and compute again: the slip of a kernel, told as the problem that it solves instead.
struct Variation {
  Operation operation;
  std::vector<Operand> inputs;

  /// Throws InvalidArgument if the change made the case invalid.
  [[nodiscard]] Operand compute() const;
  /// The reference, before it is rounded.
  [[nodiscard]] Values unrounded() const;
  [[nodiscard]] Values rounded_down() const;

  template <class T>
  [[nodiscard]] T get(std::string_view name, const T& otherwise = {}) const {
    return operation.params.get_or<T>(name, otherwise);
  }
  void set(std::string_view name, Value value) { operation.params.set(name, std::move(value)); }
  /// Throws InvalidArgument if the case has no such input.
  Operand& input(std::string_view name);
};

class Scene : public Variation {
 public:
  Scene(const Problem& given, const opsweep_call& given_call, std::size_t run_number);

  const Problem& problem;
  const opsweep_call& call;
  std::size_t run;  ///< From 0, for this prepared case.
  Operand right;

  /// Computes with another value of a parameter, as a kernel does that ignores or misreads it.
  void compute_with(std::string_view name, Value value) {
    set(name, std::move(value));
    recompute();
  }

  /// Leaves the case alone unless `applies`. So does any InvalidArgument.
  static void only_if(bool applies);
  void only_for(std::string_view fn) const { only_if(problem.text("fn") == fn); }
  void only_for(DataType type) const { only_if(inputs[0].info.dtype == type); }
  void only_for_codes() const { only_if(is_quantized(right.info.dtype)); }
  /// For softmax and reduce.
  void only_along_last_axis() const;

  /// The elements after the last whole vector of 16, in rows that have one.
  [[nodiscard]] Where row_tails() const;
  /// The same of the flattened output.
  [[nodiscard]] Where tail() const;

  void write(std::size_t index, double value) const;
  /// Writes `value(index, right value)` to each element.
  void spoil(const std::function<double(std::size_t, double)>& value) const;
  /// Writes `wrong` to the elements that `where` picks, or to all.
  void spoil(const Values& wrong, const Where& where = nullptr) const;
  /// Writes what the case gives as it has been changed.
  void recompute(const Where& where = nullptr) const { spoil(compute().values, where); }
  /// Computes the output from an input's memory read as if it were dense.
  void ignore_strides(std::size_t input);
  /// Puts back what the output held before the run.
  void unwrite(const Where& where) const;

 private:
  /// Where element `index` of the output lies, in elements.
  [[nodiscard]] std::size_t place_of(std::size_t index) const;

  std::vector<std::byte> before_;
};

struct Fault {
  std::string_view op;
  const char* name;  ///< Its kind, a dot, and what goes wrong.
  void (*plant)(Scene&);
};

std::vector<Fault> softmax_faults();
std::vector<Fault> activation_faults();
std::vector<Fault> requantize_faults();
std::vector<Fault> conversion_faults();
std::vector<Fault> binary_faults();
std::vector<Fault> memory_faults();
std::vector<Fault> reduce_faults();
std::vector<Fault> product_faults();
std::vector<Fault> arithmetic_faults();
std::vector<Fault> detection_faults();
std::vector<Fault> window_faults();
std::vector<Fault> coverage_faults();
std::vector<Fault> norm_faults();
std::vector<Fault> transformer_faults();
std::vector<Fault> attention_faults();
std::vector<Fault> weight_faults();
std::vector<Fault> view_faults();

}  // namespace opsweep::plugins
