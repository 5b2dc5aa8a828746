// marked_run BACKEND_OR_PLUGIN CASE_ID...: runs each case between the two marks that counter.c counts instructions
// between. A line of output is the case, the backend, the elements of its largest tensor, and that count.
#include <fmt/core.h>
#include <opsweep/backend.h>
#include <unistd.h>

#include "harness/cases/case.h"

namespace opsweep {
namespace {

void marked_run(const Backend& backend, const Case& one) {
  const std::vector<HostTensor> data = make_inputs(one, 0);
  PrepareOptions options;
  // As ggml does, a product on blocks may quantize its activations in blocks as long.
  if (one.operation.name == "matmul" && is_block_format(one.inputs[1].dtype))
    options.arithmetic =
        parse_arithmetic(fmt::format("operands=int8:{}", traits_of(one.inputs[1].dtype).block_elements));
  std::vector<Tensor> inputs;
  for (std::size_t i = 0; i < data.size(); ++i) {
    options.constants.push_back(one.constant[i] ? data[i].data() : nullptr);
    // Some peers read a little past the end.
    const auto padded = static_cast<std::int64_t>(one.inputs[i].bytes() + backend.info().padding);
    inputs.emplace_back(backend.allocate({{padded}, DataType::qasymm8}).view(one.inputs[i])).write(data[i].bytes());
  }
  const PreparedOperator prepared = backend.prepare(one.operation, one.inputs, options);
  const Tensor output = backend.allocate(prepared.output_info());
  prepared.run(inputs, output);  // A peer may pack its weights in its first run.

  fmt::print("{} {} {} ", one.id, backend.info().name, std::max(one.inputs[0].elements(), output.info().elements()));
  std::fflush(stdout);
  getppid();
  prepared.run(inputs, output);
  getppid();
  fmt::print("\n");
}

}  // namespace
}  // namespace opsweep

int main(int argc, char** argv) try {
  const std::string name = argc > 1 ? argv[1] : "";
  const auto backend = name.ends_with(".so") ? opsweep::Backend::open_plugin(name) : opsweep::Backend::open(name);
  for (int i = 2; i < argc; ++i) {
    try {
      opsweep::marked_run(backend, opsweep::parse_case_id(argv[i]));
    } catch (const opsweep::Unsupported&) {  // NOLINT(bugprone-empty-catch): such a case has no line.
    }
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "marked_run: %s\n", error.what());
  return 2;
}
