// A program written against release 1.0. It must build and pass unchanged in every later release.
#include <opsweep/opsweep.h>

#include <cstdio>

namespace {

using opsweep::DataType;
using opsweep::TensorInfo;

int failures = 0;

void expect(bool holds, const char* what) {
  if (holds) return;
  std::printf("failed: %s\n", what);
  ++failures;
}

void typed_softmax(const opsweep::Backend& backend) {
  const TensorInfo logits{{2, 2}, DataType::qasymm8_signed, {0.5F, -10}};
  const auto softmax = backend.prepare(opsweep::Softmax{.axis = -1, .beta = 2}, {logits});
  const auto input = backend.upload(logits, std::vector<std::int8_t>{127, -128, 5, 5});
  const auto output = backend.allocate(softmax.output_info());
  softmax.run({input}, output);
  expect(output.download<std::int8_t>() == std::vector<std::int8_t>{127, -128, 0, 0}, "softmax");
  expect(softmax.timed_run({&input, 1}, output) >= 0 && !softmax.variant().empty(), "a timed run");
}

void callers_memory_and_every_variant(const opsweep::Backend& backend) {
  const TensorInfo info{{3}, DataType::f32};
  const opsweep::Operation relu = opsweep::Activation{.fn = opsweep::ActivationFunction::relu};
  for (const std::string& variant : backend.variants(relu, {info})) {
    std::array x{9.0F, -1.0F, 0.0F, 2.0F};
    std::array<float, 3> y{};
    const auto input = backend.wrap(info, x.data(), sizeof(float));
    backend.prepare(relu, {info}, {.variant = variant}).run({input}, backend.wrap(info, y.data()));
    backend.finish();
    expect(y == std::array{0.0F, 0.0F, 2.0F}, "relu in the caller's memory");
  }
}

void without_a_device() {
  const TensorInfo info{{1, 2}, DataType::f32};
  const opsweep::Operation by_name{"softmax", {{"beta", 3.0F}}};
  expect(by_name.as<opsweep::Softmax>().beta == 3, "an operator by name");
  expect(opsweep::validate(by_name, {info}) == info, "validate");
  expect(opsweep::workload(by_name, {info}).bytes == 16, "workload");
  expect(opsweep::operator_info("softmax").inputs[0].name == "input", "operator_info");
  try {
    opsweep::validate(opsweep::Softmax{.axis = 2}, {info});
    expect(false, "a rejection");
  } catch (const opsweep::InvalidArgument& error) {
    expect(std::string(error.what()).find("axis") != std::string::npos, "a rejection's reason");
  }

  const std::array x{7.0F, 7.0F};
  double total = 0;
  opsweep::compute_reference(by_name, {info}, {x.data()}, [&](const opsweep::ReferenceBlock& block) {
    for (const opsweep::Expected& element : block.elements) total += element.bound > 0 ? element.value : 0;
  });
  expect(total == 1, "the reference");
}

}  // namespace

int main() try {
  for (const std::string& name : opsweep::Backend::names()) {
    if (name == "cpu" || name == "cl" || name == "reference") typed_softmax(opsweep::Backend::open(name));
  }
  callers_memory_and_every_variant(opsweep::Backend::open("cpu", {.threads = 2}));
  without_a_device();
  std::printf("opsweep %s: %d failed\n", std::string(opsweep::version()).c_str(), failures);
  return failures;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
