#pragma once

#include "core/device.h"

namespace opsweep {

/// A backend that brings only kernels, and borrows the memory and the clock of another.
class HostedDevice : public detail::Device {
 public:
  explicit HostedDevice(std::shared_ptr<Device> host) : host_(std::move(host)) { info = host_->info; }

  std::shared_ptr<void> allocate(std::size_t bytes) override { return host_->allocate(bytes + info.padding); }
  void write(Address to, std::span<const std::byte> bytes) override { host_->write(to, bytes); }
  void read(Address from, std::span<std::byte> bytes) override { host_->read(from, bytes); }
  void copy(Address from, Address to, std::size_t bytes) override { host_->copy(from, to, bytes); }
  void evict(std::span<const Tensor> tensors) override { host_->evict(tensors); }
  void finish() override { host_->finish(); }
  double time(const Kernel& kernel, const Arguments& arguments) override { return host_->time(kernel, arguments); }
  Device& hardware() override { return *host_; }

 private:
  std::shared_ptr<Device> host_;
};

}  // namespace opsweep
