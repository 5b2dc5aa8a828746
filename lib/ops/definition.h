// An operator's rules: what it accepts and what it gives. Each operator defines `ops::NAME()`.
#pragma once

#include <functional>

#include "core/check.h"
#include "core/problem.h"

namespace opsweep::ops {

struct Definition {
  OperatorInfo info;
  std::function<Params(const Params&, const Inputs&)> with_defaults;
  std::function<TensorInfo(const Params&, const Inputs&)> output;
  std::function<Workload(const Problem&)> workload;
  /// If set, switches on the optional inputs that the types of the others call for. It may get any number of inputs.
  void (*imply)(Params&, const Inputs&) = nullptr;
};

/// Each input read once, the output written once, and an operation for each element of the larger.
Workload one_pass(const Problem& problem);

template <class Op>
struct Rules {
  std::string summary;
  std::vector<InputSpec> inputs = {{.name = "input"}};
  /// Fills the optional fields that have a default, and empties those that do not apply.
  /// The inputs are as many as the operation takes, but may be invalid.
  void (*fill_defaults)(Op&, const Inputs&) = nullptr;
  /// Throws InvalidArgument for all that the operator rejects. Shapes and quantizations are sound.
  TensorInfo (*output)(const Op&, const Inputs&) = nullptr;
  Workload (*workload)(const Problem&) = one_pass;
};

template <class Op>
Definition define(const Rules<Op>& rules) {
  return {.info = {std::string(Op::op_name), rules.summary, rules.inputs, param_specs<Op>()},
          .with_defaults =
              [fill = rules.fill_defaults](const Params& params, const Inputs& inputs) {
                Op op = from_params<Op>(params);
                if (fill != nullptr) fill(op, inputs);
                return to_params(op);
              },
          .output = [output = rules.output](const Params& params,
                                            const Inputs& inputs) { return output(from_params<Op>(params), inputs); },
          .workload = rules.workload};
}

/// Gives `field` a default where it applies, and empties it where it does not.
template <class T>
void default_if(bool applies, std::optional<T>& field, const T& value) {
  if (!applies) {
    field.reset();
  } else if (!field) {
    field = value;
  }
}

/// The value of a parameter that has no default.
template <class T>
const T& required(const std::optional<T>& field, std::string_view name) {
  if (!field) throw InvalidArgument(fmt::format("{} is required", name));
  return *field;
}

/// Rank, dimensions, size and quantization: what every tensor must get right.
void check_tensor(const TensorInfo& tensor, std::string_view name);
void check_type(DataType type, std::string_view name, std::initializer_list<DataType> allowed);
/// f32, f16 or bf16: the types that operators compute on.
void check_float(DataType type, std::string_view name);
/// A float tensor beside the input, such as a bias: it has the input's type, or is f32.
void check_same_or_f32(DataType type, std::string_view name, DataType input);
void check_no_blocks(DataType type, std::string_view name);
void check_shape(const TensorInfo& tensor, std::string_view name, const Shape& wanted);
void check_rank(const TensorInfo& tensor, std::string_view name, std::size_t rank);
void check_qinfo(const Quantization& qinfo, std::string_view name, const std::vector<Quantization>& allowed);

/// Rank, size and sign, and that a type with blocks keeps them whole. An output's elements must not overlap.
void check_strides(const TensorInfo& tensor, const Strides& strides, std::string_view name, bool is_output);

/// Counts a negative axis from the end.
std::size_t resolve_axis(int axis, const Shape& shape);

/// The product of the dimensions from `first` up to `last`, which is left out.
std::size_t span_of(const Shape& shape, std::size_t first, std::size_t last);

/// A tensor seen as outer x length x inner, where a line runs along the middle.
struct Lines {
  std::size_t outer;
  std::size_t length;
  std::size_t inner;

  [[nodiscard]] std::size_t count() const { return outer * inner; }
  [[nodiscard]] std::size_t start(std::size_t line) const { return line / inner * length * inner + line % inner; }
};

Lines lines_along(const Shape& shape, std::size_t axis);

}  // namespace opsweep::ops
