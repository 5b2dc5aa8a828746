#pragma once

#include "core/device.h"

namespace opsweep {

/// Validates, and fills in the defaults.
Problem make_problem(const Operation& operation, const Inputs& inputs, const std::optional<TensorInfo>& output = {});

/// The same, with the constants, strides and arithmetic of `options`.
Problem make_problem(const Operation& operation, const Inputs& inputs, const PrepareOptions& options);

/// The reference as a backend: its values, rounded to the output type.
std::shared_ptr<detail::Device> open_reference(std::shared_ptr<detail::Device> host);

/// Where a tensor starts. Throws InvalidArgument unless it is as wanted, and `device` can reach it.
Address checked_address(const Tensor& tensor, const TensorInfo& wanted, const Strides& strides, detail::Device& device);

/// The only way into the public handles.
struct detail::Access {
  static Backend backend(std::shared_ptr<Device> device, const BackendOptions& options);
  static Tensor tensor(TensorInfo info, std::shared_ptr<Device> device, std::shared_ptr<void> memory,
                       std::size_t offset);
  static PreparedOperator prepared(Prepared prepared);
  static Device& device_of(const Tensor& tensor) { return *tensor.device_; }
};

}  // namespace opsweep
