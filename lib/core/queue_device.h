#pragma once

#include "core/device.h"

namespace opsweep {

/// An OpenCL device as a plugin needs it, without the OpenCL headers.
class QueueDevice : public detail::Device {
 public:
  struct Handles {
    void* context;
    void* device;
    void* queue;
  };

  [[nodiscard]] virtual Handles handles() const = 0;

  /// Takes over a cl_event that someone else queued, and counts it in the run being timed.
  virtual void adopt_event(void* event) = 0;
};

}  // namespace opsweep
