// Built programs on disk. A cache that is missing, read-only or damaged only costs a build.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace opsweep::opencl {

using Binary = std::vector<unsigned char>;

/// `key` must contain everything that the binary depends on: the device, the driver, the options and the source.
std::optional<Binary> load_binary(const std::string& key);
void save_binary(const std::string& key, const Binary& binary);

}  // namespace opsweep::opencl
