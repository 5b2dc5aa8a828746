#pragma once

#include "core/device.h"

namespace opsweep {

/// Validates, and fills in the defaults.
Problem make_problem(const Operation& operation, const Inputs& inputs, const std::optional<TensorInfo>& output = {});

/// The reference as a backend: its values, rounded to the output type.
std::shared_ptr<detail::Device> open_reference(std::shared_ptr<detail::Device> host);

/// The only way into the public handles.
struct detail::Access {
  static Backend backend(std::shared_ptr<Device> device, const BackendOptions& options);
  static Tensor tensor(TensorInfo info, std::shared_ptr<Device> device, std::shared_ptr<void> memory,
                       std::size_t offset);
  static PreparedOperator prepared(Prepared prepared);
  static Device& device_of(const Tensor& tensor) { return *tensor.device_; }
};

}  // namespace opsweep
