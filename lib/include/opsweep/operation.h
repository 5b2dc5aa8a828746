// What can be asked about an operator with no device at hand.
#pragma once

#include <opsweep/error.h>
#include <opsweep/param_table.h>

#include <optional>
#include <string>
#include <vector>

namespace opsweep {

/// An operator with its parameters. Each struct in opsweep/ops/ converts to one.
struct Operation {
  std::string name;
  Params params;

  Operation() = default;
  Operation(std::string op_name, Params op_params) : name(std::move(op_name)), params(std::move(op_params)) {}

  template <class Op>
    requires requires { Op::op_name; }
  Operation(const Op& op) : name(Op::op_name), params(to_params(op)) {}  // NOLINT(*-explicit-*)

  template <class Op>
  [[nodiscard]] Op as() const {
    return from_params<Op>(params);
  }
};

struct InputSpec {
  std::string name{};
  std::string enabled_by{};  ///< The boolean parameter that asks for an optional input.
  bool constant = false;     ///< Weights and the like, which `prepare` may be given to pack.
};

struct OperatorInfo {
  std::string name;
  std::string summary;
  std::vector<InputSpec> inputs;
  std::vector<ParamSpec> params;
};

/// The least memory traffic and arithmetic that one run needs.
struct Workload {
  std::uint64_t bytes = 0;
  std::uint64_t operations = 0;
};

OPSWEEP_API std::string_view version();

OPSWEEP_API const std::vector<OperatorInfo>& operators();
OPSWEEP_API const OperatorInfo& operator_info(std::string_view name);

/// The inputs that this operation takes, in the order it takes them.
OPSWEEP_API std::vector<InputSpec> inputs_of(const Operation& operation);

/// Fills in every default, and drops the parameters that do not apply to these inputs.
OPSWEEP_API Operation with_defaults(const Operation& operation, const std::vector<TensorInfo>& inputs);

/// The shortest form of the same operation: only what applies and differs from its default.
OPSWEEP_API Operation without_defaults(const Operation& operation, const std::vector<TensorInfo>& inputs);

/// Gives the output's description, or throws InvalidArgument with the reason.
/// If `output` is given, it must be that description.
OPSWEEP_API TensorInfo validate(const Operation& operation, const std::vector<TensorInfo>& inputs,
                                const std::optional<TensorInfo>& output = std::nullopt);

OPSWEEP_API Workload workload(const Operation& operation, const std::vector<TensorInfo>& inputs);

}  // namespace opsweep
