#pragma once

#include "core/device.h"

namespace opsweep::opencl {

/// On all platforms together.
std::size_t device_count();

/// `choice` is empty, "gpu", a digit, or a part of a device's or platform's name.
std::shared_ptr<detail::Device> open(std::string_view choice, const BackendOptions& options);

std::shared_ptr<detail::Device> open_queue(void* queue, const BackendOptions& options);

}  // namespace opsweep::opencl
