// Makes every kernel right on strided tensors. One that a kernel does not take as it is gets a dense copy in scratch
// memory, made by the backend's own transpose: before the kernel for an input, and after it for the output.
#pragma once

#include "core/device.h"

namespace opsweep {

/// The variants of a problem, whatever its strides. The device and the problem must outlive their `build`.
Variants variants_with_dense_copies(detail::Device& device, const Problem& problem, std::size_t group_size);

}  // namespace opsweep
