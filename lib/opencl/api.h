// The OpenCL 1.2 C++ bindings, and their errors as ours. Slow to compile: operators include plan.h instead.
#pragma once

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <fmt/core.h>
#include <opsweep/error.h>

#include <CL/opencl.hpp>
#include <string>

namespace opsweep::opencl {

/// Returns `call()`, and rethrows an OpenCL error as Error, or as Unsupported if the device is out of memory.
template <class Call>
auto translating(Call call) {
  try {
    return call();
  } catch (const cl::Error& error) {
    const std::string message = fmt::format("{} failed with OpenCL error {}", error.what(), error.err());
    if (error.err() == CL_MEM_OBJECT_ALLOCATION_FAILURE) throw Unsupported(message + ": the device's memory is full");
    throw Error(message);
  }
}

}  // namespace opsweep::opencl
