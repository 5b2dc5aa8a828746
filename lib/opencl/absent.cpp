// Stands in for this folder in a build with OPSWEEP_OPENCL=OFF.
#include "opencl/open.h"

namespace opsweep::opencl {

std::size_t device_count() { return 0; }

std::shared_ptr<detail::Device> open(std::string_view /*choice*/, const BackendOptions& /*options*/) {
  throw Unsupported("this build has no OpenCL (it was configured with OPSWEEP_OPENCL=OFF)");
}

std::shared_ptr<detail::Device> open_queue(void* /*queue*/, const BackendOptions& options) { return open("", options); }

}  // namespace opsweep::opencl
