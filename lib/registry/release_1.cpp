// The entry points that programs built against release 1 link to. They pass option structs that have since grown, so
// each is copied into today's. The grown structs have an ABI tag, which gives today's functions other symbols.
#include <opsweep/backend.h>
#include <opsweep/reference.h>

namespace opsweep::release_1 {

struct PrepareOptions {
  std::string variant;
  std::size_t group_size;
  std::vector<const void*> constants;
  std::optional<TensorInfo> output;
};

struct ReferenceOptions {
  Tolerance tolerance;
  int threads;
};

/// Backend::prepare. A member function takes its object as a first argument.
OPSWEEP_API PreparedOperator
prepare(const Backend& backend, const Operation& operation, const std::vector<TensorInfo>& inputs, const PrepareOptions& options) asm(
    "_ZNK7opsweep7Backend7prepareERKNS_9OperationERKSt6vectorINS_10TensorInfoESaIS5_EERKNS_14PrepareOptionsE");

OPSWEEP_API void
compute_reference(const Operation& operation, const std::vector<TensorInfo>& inputs, const std::vector<const void*>& data, const std::function<void(const ReferenceBlock&)>& consume, const ReferenceOptions& options) asm(
    "_ZN7opsweep17compute_referenceERKNS_9OperationERKSt6vectorINS_10TensorInfoESaIS4_EERKS3_IPKvSaISA_"
    "EERKSt8functionIFvRKNS_14ReferenceBlockEEERKNS_16ReferenceOptionsE");

PreparedOperator prepare(const Backend& backend, const Operation& operation, const std::vector<TensorInfo>& inputs,
                         const PrepareOptions& options) {
  return backend.prepare(operation, inputs, {options.variant, options.group_size, options.constants, options.output});
}

void compute_reference(const Operation& operation, const std::vector<TensorInfo>& inputs,
                       const std::vector<const void*>& data, const std::function<void(const ReferenceBlock&)>& consume,
                       const ReferenceOptions& options) {
  opsweep::compute_reference(operation, inputs, data, consume, {options.tolerance, options.threads});
}

}  // namespace opsweep::release_1
