#include "workers/case_tensors.h"

#include "io/npy.h"
#include "io/vector_folder.h"
#include "support/text.h"
#include "support/usage_error.h"

namespace opsweep {
namespace {

HostTensor read_stored_output(const SweepCase& one) {
  if (!one.files || one.files->output.empty()) throw UsageError("cases.json names no output for this case");
  const TensorInfo wanted = validate(one.operation, one.inputs);
  const TensorInfo found = read_npy_info(one.files->output, wanted.dtype);
  if (found.shape != wanted.shape || found.dtype != wanted.dtype) {
    throw UsageError("{} is {} {}, but must be {} {}", one.files->output, name_of(found.dtype), to_string(found.shape),
                     name_of(wanted.dtype), to_string(wanted.shape));
  }
  return read_npy(one.files->output, wanted.dtype);
}

}  // namespace

CaseTensors tensors_of(const SweepCase& one, const Settings& settings, int threads) {
  CaseTensors tensors{[&, threads] { return load_inputs(one, settings.seed, threads); }, !one.files};
  if (settings.backends[0].stored) tensors.stored_output = [&] { return read_stored_output(one); };
  if (one.files) tensors.stored_arithmetic = one.files->arithmetic;
  tensors.computed = [&](std::size_t backend, const HostTensor& output) {
    if (backend == 0 && !settings.output_file.empty()) write_npy(settings.output_file, output);
  };
  tensors.wrong = [&](const Result& result, const std::vector<HostTensor>& inputs, const HostTensor& output) {
    if (!settings.dump_folder.empty())
      write_case_tensors(settings.dump_folder, dump_subfolder(result), one, inputs, &output);
  };
  return tensors;
}

std::string dump_subfolder(const Result& result) {
  return fmt::format("{}-{:016x}", result.op, stable_hash(result.id + "\n" + result.backend + "\n" + result.variant));
}

}  // namespace opsweep
