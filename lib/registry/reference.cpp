// The reference by operator name, and as a backend.
#include <opsweep/element.h>

#include "core/check.h"
#include "core/hosted_device.h"
#include "operator_list.h"
#include "reference/job.h"
#include "registry/registry.h"

namespace opsweep {

namespace reference {
#define OPSWEEP_DECLARE_REFERENCE(name) void name(const Job&);
OPSWEEP_OPERATORS(OPSWEEP_DECLARE_REFERENCE)
}  // namespace reference

namespace {

void run_reference(const reference::Job& job) {
#define OPSWEEP_ENTRY(name) &reference::name,
  static constexpr std::array all{OPSWEEP_OPERATORS(OPSWEEP_ENTRY)};
  all.at(job.problem().op_index)(job);
}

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
