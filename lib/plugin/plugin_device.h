// A shared library behind opsweep/plugin.h, as a backend.
#pragma once

#include "core/device.h"

namespace opsweep::plugin {

struct Shipped {
  std::string name;
  std::string file;
};

/// The plugins that lie beside libopsweep.so, in opsweep/plugins.
std::vector<Shipped> shipped();

/// `open_host` gives the device whose memory the plugin asks for.
std::shared_ptr<detail::Device> open(const std::string& file, const BackendOptions& options,
                                     const std::function<std::shared_ptr<detail::Device>(Memory)>& open_host);

}  // namespace opsweep::plugin
