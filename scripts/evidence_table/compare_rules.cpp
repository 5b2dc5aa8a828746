// Judges the same float outputs by the rules that are in common use and by opsweep's, and prints how many each rejects.
//
//   compare_rules faults | backend NAME ARITHMETIC OP... | folder DIR
#include <fmt/core.h>

#include "harness/verdict/judge.h"
#include "io/npy.h"
#include "io/vector_folder.h"
#include "select/selection.h"

namespace opsweep {
namespace {

/// In this order: torch.allclose's defaults, torch.testing.assert_close's, allclose at 1e-2, ggml's NMSE, opsweep.
using Rejections = std::array<int, 5>;

/// As ggml's test-backend-ops has them.
double largest_nmse(const std::string& op) {
  if (op == "matmul" || op == "conv2d" || op == "attention") return 5e-4;
  return op == "softmax" ? 1e-6 : 1e-7;
}

/// The other rules get the best reference there is: the exact result, rounded to the output's type.
Rejections rejections(const Case& one, const std::vector<HostTensor>& inputs, const HostTensor& output,
                      const Arithmetic& arithmetic) {
  const DataType type = output.info().dtype;
  const double close = type == DataType::f16 ? 1e-3 : type == DataType::bf16 ? 1.6e-2 : 1.3e-6;
  const std::array<std::pair<double, double>, 3> relative_and_absolute{{{1e-5, 1e-8}, {close, 1e-5}, {1e-2, 1e-2}}};
  Rejections rejected{};
  Tally tally;
  double squared_error = 0;
  double squared_size = 0;
  const auto consume = [&](const ReferenceBlock& block) {
    tally.add(block, output.info(), output.data());
    for (const Expected& element : block.elements) {
      const double got = output.get(element.index);
      const double wanted = rounded_to(type, element.value);
      if (element.bound == HUGE_VAL ||
          (!std::isfinite(wanted) && (got == wanted || (std::isnan(got) && std::isnan(wanted)))))
        continue;
      for (std::size_t rule = 0; rule < relative_and_absolute.size(); ++rule) {
        const auto [relative, absolute] = relative_and_absolute.at(rule);
        if (!std::isfinite(wanted) || !(std::abs(got - wanted) <= absolute + relative * std::abs(wanted)))
          rejected.at(rule) = 1;
      }
      squared_error += (got - wanted) * (got - wanted);
      squared_size += wanted * wanted;
    }
  };
  compute_reference(one.operation, one.inputs, data_of(inputs), consume, {.arithmetic = arithmetic});
  rejected[3] = squared_error <= largest_nmse(one.operation.name) * squared_size ? 0 : 1;
  rejected[4] = tally.wrong().count > 0 ? 1 : 0;
  return rejected;
}

/// A copy is compared by its bits, under no tolerance.
bool has_float_result(const Case& one) {
  return one.output && is_float(one.output->dtype) && one.operation.name != "reshape";
}

/// A library is not held to what it does with NaN, infinities and the ends of a type.
bool has_ordinary_data(const Case& one) {
  const auto fill = one.params.get<std::string>("fill");
  return fill != "non_finite" && fill != "extremes" && fill != "every_code";
}

std::vector<SweepCase> float_cases(const SelectionOptions& options) {
  std::vector<SweepCase> cases;
  for (Selection selection(options); std::optional<SweepCase> one = selection.next();) {
    if (has_float_result(*one)) cases.push_back(std::move(*one));
  }
  return cases;
}

HostTensor run_once(const Backend& backend, const std::string& variant, const Case& one,
                    const std::vector<HostTensor>& inputs) {
  const auto with_room_to_overread = [&](const TensorInfo& info) {
    return backend.allocate({{static_cast<std::int64_t>(info.bytes() + backend.info().padding)}, DataType::qasymm8})
        .view(info);
  };
  std::vector<Tensor> tensors;
  for (const HostTensor& input : inputs) tensors.emplace_back(with_room_to_overread(input.info())).write(input.bytes());
  const PreparedOperator prepared =
      backend.prepare(one.operation, one.inputs, {.variant = variant, .constants = data_of(inputs)});
  HostTensor output(prepared.output_info());
  const Tensor result = with_room_to_overread(output.info());
  prepared.run(tensors, result);
  result.read(output.bytes());
  return output;
}

struct Totals {
  int tried = 0;
  Rejections rejected{};

  void add(const Rejections& more) {
    ++tried;
    for (std::size_t rule = 0; rule < more.size(); ++rule) rejected.at(rule) += more.at(rule);
  }
};

/// Faults of memory and of timing are left out: guards and repeated calls catch those, and no rule of closeness.
bool spoils_values(std::string_view fault) {
  return std::ranges::none_of(std::array{"none", "memory.", "launch.", "race.", "threads.", "state."},
                              [&](const char* kind) { return fault.starts_with(kind); });
}

/// A fault counts if any rule sees it in a float result.
Totals of_faults() {
  const Backend faults = Backend::open("faults");
  Totals totals;
  for (const OperatorInfo& op : operators()) {
    const std::vector<SweepCase> cases = float_cases({.targets = {op.name}, .skip_rejected = true});
    if (cases.empty()) continue;
    for (const std::string& fault : faults.variants(cases[0].operation, cases[0].inputs)) {
      Rejections caught{};
      for (std::size_t i = 0; i < cases.size() && spoils_values(fault) && std::ranges::min(caught) == 0; ++i) {
        const std::vector<HostTensor> inputs = make_inputs(cases[i], 0);
        const HostTensor output = run_once(faults, fault, cases[i], inputs);
        // A rule gets no credit for rejecting an output that the fault did not touch.
        if (std::ranges::equal(output.bytes(), run_once(Backend::open("cpu"), "", cases[i], inputs).bytes())) continue;
        std::ranges::transform(caught, rejections(cases[i], inputs, output, {}), caught.begin(), std::bit_or());
      }
      if (std::ranges::max(caught) > 0) totals.add(caught);
    }
  }
  return totals;
}

Totals of_backend(const std::string& name, const Arithmetic& arithmetic, const std::vector<std::string>& ops) {
  const Backend backend = Backend::open(name);
  Totals totals;
  for (const SweepCase& one : float_cases({.targets = ops, .where = {"dtype=f32"}, .skip_rejected = true})) {
    if (!has_ordinary_data(one)) continue;
    const std::vector<HostTensor> inputs = make_inputs(one, 0);
    try {
      totals.add(rejections(one, inputs, run_once(backend, "", one, inputs), arithmetic));
    } catch (const Unsupported&) {  // NOLINT(bugprone-empty-catch): only what it computes is counted.
    }
  }
  return totals;
}

Totals of_folder(const std::string& folder) {
  Totals totals;
  for (const SweepCase& one : float_cases({.vectors = folder})) {
    if (!one.files || !one.files->unsupported.empty() || !has_ordinary_data(one)) continue;
    totals.add(rejections(one, load_inputs(one, 0, 1), read_npy(one.files->output), one.files->arithmetic));
  }
  return totals;
}

Totals totals_for(const std::vector<std::string>& words) {
  if (words.size() == 1 && words[0] == "faults") return of_faults();
  if (words.size() == 2 && words[0] == "folder") return of_folder(words[1]);
  if (words.size() > 3 && words[0] == "backend")
    return of_backend(words[1], parse_arithmetic(words[2]), {words.begin() + 3, words.end()});
  throw InvalidArgument("usage: compare_rules faults | backend NAME ARITHMETIC OP... | folder DIR");
}

}  // namespace
}  // namespace opsweep

int main(int argc, char** argv) try {
  const opsweep::Totals totals = opsweep::totals_for({argv + 1, argv + argc});
  fmt::print("{}", totals.tried);
  for (const int count : totals.rejected) fmt::print(" {}", count);
  fmt::print("\n");
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "compare_rules: {}\n", error.what());
  return 2;
}
