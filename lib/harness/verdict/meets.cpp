#include "harness/verdict/meets.h"

#include <atomic>

#include "harness/verdict/tally.h"

namespace opsweep {
namespace {

struct Enough : std::exception {};

/// What sound libraries are known to do with each operator.
std::vector<std::string_view> usual_declarations(const Operation& operation, DataType input) {
  const std::string& op = operation.name;
  const auto fn = operation.params.get_or<std::string>("fn", "");
  if (op == "requantize" || ((op == "matmul" || op == "conv2d") && !is_float(input))) return {"rounding=nearest"};
  if (op == "matmul") {
    return {"operands=tf32",
            "operands=f16",
            "operands=f16,steps=f16",
            "operands=bf16",
            "operands=bf16,steps=bf16",
            "operands=int8:32",
            "operands=int8:256",
            "operands=int8:row",
            "operands=f16,sums=f16"};
  }
  if (op == "conv2d") {
    return {"sums=transformed",       "operands=tf32",         "operands=f16",
            "operands=f16,steps=f16", "operands=bf16",         "operands=bf16,steps=bf16",
            "operands=int8:row",      "operands=f16,sums=f16", "operands=tf32,sums=transformed"};
  }
  if (fn == "argmin" || fn == "argmax") return {"ties=last", "ties=any"};
  if (!is_float(input)) return {};
  if (op == "attention") {
    return {"functions=1e-4:0",       "operands=tf32", "operands=f16", "steps=f16",
            "operands=f16,steps=f16", "operands=bf16", "steps=bf16",   "operands=bf16,steps=bf16",
            "operands=f16,sums=f16"};
  }
  if (op == "rms_norm" || op == "layer_norm" || op == "rope") return {"steps=f16", "steps=bf16"};
  if (op == "glu")
    return {"functions=1e-5:1e-5", "functions=1e-4:1e-4", "steps=f16", "functions=1e-3:1e-3", "steps=bf16"};
  if (fn == "sum" || fn == "mean" || fn == "sum_square" || fn == "average")
    return {"steps=f16", "sums=f16", "steps=bf16"};
  // An absolute error of exp adds up over a line, and would pass anything.
  if (op == "softmax" || op == "log_softmax") return {"functions=1e-5:0", "functions=1e-4:0", "functions=1e-3:0"};
  // A user's own operator may have a product in it. No other's bound depends on the operands.
  if (op != "activation") return {"operands=tf32"};
  return {"functions=0:2e-7", "functions=1e-6:0",    "functions=0:1e-6",   "functions=1e-6:1e-6", "functions=1e-5:0",
          "functions=0:1e-5", "functions=1e-5:1e-5", "functions=1e-4:0",   "functions=0:1e-4",    "functions=1e-4:1e-4",
          "functions=1e-3:0", "functions=0:1e-3",    "functions=1e-3:1e-3"};
}

}  // namespace

void visit_reference(const Computed& computed, const ReferenceOptions& options,
                     const std::function<bool(const ReferenceBlock&)>& visit) {
  const auto consume = [&](const ReferenceBlock& block) {
    if (!visit(block)) throw Enough();
  };
  try {
    compute_reference(computed.operation, computed.inputs, computed.data, consume, options);
  } catch (const Enough&) {  // NOLINT(bugprone-empty-catch): the only way to stop a reference.
  }
}

bool is_within(const Computed& computed, const ReferenceOptions& options, std::size_t most) {
  const TensorInfo output = validate(computed.operation, computed.inputs);
  std::atomic<bool> within = true;
  std::atomic<std::size_t> seen = 0;
  visit_reference(computed, options, [&](const ReferenceBlock& block) {
    Tally tally;
    tally.add(block, output, computed.output);
    if (tally.wrong().count > 0) within = false;
    return within && (seen += block.elements.size()) < most;
  });
  return within;
}

std::vector<Arithmetic> looser_arithmetics(const Operation& operation, const std::vector<TensorInfo>& inputs,
                                           const Arithmetic& declared) {
  std::vector<Arithmetic> all;
  const auto add = [&](const Arithmetic& one) {
    if (one != declared && std::ranges::find(all, one) == all.end()) all.push_back(one);
  };
  // Special values say nothing of precision, so they are given up before any more of that is.
  const auto add_both = [&](const Arithmetic& one) {
    add(one);
    add(parse_arithmetic("special=ignored", one));
  };
  add_both(declared);
  for (const std::string_view text : usual_declarations(operation, inputs[0].dtype))
    add_both(parse_arithmetic(text, declared));
  return all;
}

std::string tightest_arithmetic(const Computed& failed, const ReferenceOptions& judged_under,
                                const Confirmation& confirm) {
  bool undecided = false;
  for (const Arithmetic& candidate : looser_arithmetics(failed.operation, failed.inputs, judged_under.arithmetic)) {
    if (!is_within(failed, {judged_under.tolerance, judged_under.threads, candidate})) continue;
    const std::optional<bool> holds = confirm(candidate);
    if (holds.value_or(false)) return to_string(candidate);
    undecided = undecided || !holds;
  }
  return std::string(undecided ? meets_unknown : meets_none);
}

}  // namespace opsweep
