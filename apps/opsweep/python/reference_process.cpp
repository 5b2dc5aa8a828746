#include "python/reference_process.h"

#include <opsweep/element.h>
#include <unistd.h>

#include <utility>

#include "harness/runner/spelled_case.h"

namespace opsweep {

Channel& ReferenceProcess::channel() {
  if (std::exchange(owner_, getpid()) != getpid()) channel_ = file_.start_reference();
  return *channel_;
}

Json ReferenceProcess::receive() {
  const std::optional<std::string> line = channel().receive();
  if (!line) throw UsageError("the reference of {} crashed, or ran out of memory", op_);
  Json reply = Json::parse(*line);
  if (reply.contains("error")) throw UsageError("{}", reply["error"].get<std::string>());
  return reply;
}

Json ReferenceProcess::request(std::string_view kind, const Params& params,
                               const std::vector<TensorInfo>& inputs) const {
  Json tensors = Json::array();
  for (const TensorInfo& input : inputs) tensors.push_back({{"dtype", name_of(input.dtype)}, {"shape", input.shape}});
  return {{"request", kind}, {"op", op_}, {"params", spelled_params(params)}, {"inputs", tensors}};
}

std::string ReferenceProcess::dataset() {
  channel().send(to_text(request("dataset", {}, {})));
  return to_text(receive());
}

TensorInfo ReferenceProcess::output(const Params& params, const std::vector<TensorInfo>& inputs) {
  const std::string asked = to_text(request("output", params, inputs));
  if (!outputs_.contains(asked)) {
    channel().send(asked);
    const Json reply = receive();
    if (reply.contains("rejected")) {
      outputs_.emplace(asked, reply["rejected"].get<std::string>());
    } else {
      kind_of_bound_ = reply.at("bound");
      const DataType type = datasets::main_tensor({{"dtype", reply.at("dtype").get<std::string>()}}).dtype;
      outputs_.emplace(asked, TensorInfo{reply.at("shape").get<Shape>(), type});
    }
  }
  const auto& known = outputs_.at(asked);
  if (const auto* reason = std::get_if<std::string>(&known)) throw InvalidArgument(*reason);
  return std::get<TensorInfo>(known);
}

void ReferenceProcess::compute(const Params& params, const std::vector<TensorInfo>& inputs,
                               const std::vector<const void*>& data, const Arithmetic& arithmetic,
                               std::span<ExactValue> exact) {
  constexpr std::array operand_names{"exact", "tf32", "f16", "bf16", "int8"};
  constexpr std::array step_names{"f32", "f16", "bf16"};
  Json asked = request("values", params, inputs);
  asked["elements"] = exact.size();
  asked["allowed"] = {{"operands", operand_names.at(static_cast<std::size_t>(arithmetic.operands))},
                      {"steps", step_names.at(static_cast<std::size_t>(arithmetic.steps))},
                      {"sums", arithmetic.sums == Arithmetic::Sums::f16 ? "f16" : "f32"},
                      {"functions", {arithmetic.functions.relative, arithmetic.functions.absolute}},
                      {"judges_special", arithmetic.special == Arithmetic::Special::judged}};
  channel().send(to_text(asked));
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    std::vector<double> values(inputs[i].elements());
    for (std::size_t j = 0; j < values.size(); ++j) values[j] = load_element(inputs[i].dtype, data[i], j);
    channel().send_bytes(std::as_bytes(std::span(values)));
  }
  receive();
  if (!channel().receive_bytes(std::as_writable_bytes(exact))) receive();
}

}  // namespace opsweep
