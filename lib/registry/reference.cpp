// The reference by operator name, and as a backend.
#include <opsweep/element.h>

#include "core/check.h"
#include "core/hosted_device.h"
#include "registry/operator_table.h"
#include "registry/registry.h"

namespace opsweep {

namespace {

void run_reference(const reference::Job& job) { operator_entry(job.problem().operation.name).reference(job); }

void write_reference(const Problem& problem, const Arguments& arguments) {
  std::vector<const void*> data(problem.inputs.size());
  for (std::size_t i = 0; i < data.size(); ++i) data[i] = arguments.inputs.at(i).host<const std::byte>();
  auto* output = arguments.output.host<std::byte>();
  const reference::Consumer store = [&](const ReferenceBlock& block) {
    for (const Expected& element : block.elements) store_element(block.read_as, output, element.index, element.value);
  };
  run_reference({problem, data, store, {}});
}

class ReferenceDevice final : public HostedDevice {
 public:
  explicit ReferenceDevice(std::shared_ptr<Device> host) : HostedDevice(std::move(host)) {
    info.driver = "double precision";
    info.types.assign(all_data_types.begin(), all_data_types.end());
  }

  Variants variants(const Problem& problem, std::size_t /*group_size*/) override {
    return {{"reference", [&]() -> Kernel {
               return [problem](const Arguments& arguments) { write_reference(problem, arguments); };
             }}};
  }
};

}  // namespace

void compute_reference(const Operation& operation, const Inputs& inputs, const std::vector<const void*>& data,
                       const reference::Consumer& consume, const ReferenceOptions& options) {
  const Problem problem = make_problem(operation, inputs);
  require(data.size() == inputs.size(), "{}: got data for {} of {} inputs", operation.name, data.size(), inputs.size());
  run_reference({problem, data, consume, options});
}

std::shared_ptr<detail::Device> open_reference(std::shared_ptr<detail::Device> host) {
  return std::make_shared<ReferenceDevice>(std::move(host));
}

}  // namespace opsweep
