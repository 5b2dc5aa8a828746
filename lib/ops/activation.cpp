#include "ops/activation.h"

#include <numbers>

#include "core/arithmetic.h"

namespace opsweep::ops {
namespace {

struct ActivationTraits {
  ActivationForm form;
  std::optional<float> a{};  ///< The default, where the function takes one.
  std::optional<float> b{};
};

ActivationTraits traits_of(ActivationFunction fn) {
  switch (fn) {
    case ActivationFunction::bounded_relu: return {ActivationForm::clamp, 6};
    case ActivationFunction::lu_bounded_relu: return {ActivationForm::clamp, 1, -1};
    case ActivationFunction::leaky_relu: return {ActivationForm::leaky_relu, 0.01F};
    case ActivationFunction::hard_swish: return {ActivationForm::hard_swish};
    case ActivationFunction::gelu: return {ActivationForm::gelu};
    case ActivationFunction::logistic: return {ActivationForm::logistic};
    case ActivationFunction::tanh: return {ActivationForm::tanh, 1, 1};
    case ActivationFunction::soft_relu: return {ActivationForm::soft_relu};
    case ActivationFunction::elu: return {ActivationForm::elu, 1};
    case ActivationFunction::swish: return {ActivationForm::swish, 1};
    case ActivationFunction::linear: return {ActivationForm::linear, 1, 0};
    case ActivationFunction::abs: return {ActivationForm::abs};
    case ActivationFunction::square: return {ActivationForm::square};
    case ActivationFunction::sqrt: return {ActivationForm::sqrt};
    case ActivationFunction::gelu_tanh: return {ActivationForm::gelu_tanh};
    case ActivationFunction::erf: return {ActivationForm::erf};
    case ActivationFunction::exp: return {ActivationForm::exp};
    case ActivationFunction::relu:
    case ActivationFunction::identity: break;
  }
  return {ActivationForm::clamp};
}

/// The only valid one, for the functions whose range is known.
std::optional<Quantization> fixed_out_qinfo(ActivationFunction fn, DataType type) {
  if (fn != ActivationFunction::logistic && fn != ActivationFunction::tanh) return std::nullopt;
  if (type == DataType::qsymm16) return Quantization{1.0F / 32768, 0};
  const std::int32_t lowest = code_range(type).lowest;
  return fn == ActivationFunction::logistic ? Quantization{1.0F / 256, lowest} : Quantization{1.0F / 128, lowest + 128};
}

void fill_defaults(Activation& op, const Inputs& inputs) {
  const ActivationFunction fn = op.fn.value_or(ActivationFunction::identity);
  const ActivationTraits traits = traits_of(fn);
  default_if(traits.a.has_value(), op.a, traits.a.value_or(0));
  default_if(traits.b.has_value(), op.b, traits.b.value_or(0));
  const TensorInfo& input = inputs[0];
  default_if(is_quantized(input.dtype), op.out_qinfo, fixed_out_qinfo(fn, input.dtype).value_or(input.qinfo));
}

TensorInfo output(const Activation& op, const Inputs& inputs) {
  using enum DataType;
  const TensorInfo& input = inputs[0];
  check_type(input.dtype, "input", {f32, f16, bf16, qasymm8, qasymm8_signed, qsymm16});
  const ActivationFunction fn = required(op.fn, "fn");
  const float a = op.a.value_or(0);
  const float b = op.b.value_or(0);
  require(std::isfinite(a), "a is {}; it must be finite", a);
  require(std::isfinite(b), "b is {}; it must be finite", b);
  require(fn != ActivationFunction::bounded_relu || a >= 0, "a is {}; the bound of bounded_relu must be at least 0", a);
  require(fn != ActivationFunction::lu_bounded_relu || b <= a, "the lower bound b = {} is above the upper bound a = {}",
          b, a);
  const std::optional<Quantization> fixed = fixed_out_qinfo(fn, input.dtype);
  if (op.out_qinfo && fixed) check_qinfo(*op.out_qinfo, "out_qinfo", {*fixed});
  return {input.shape, input.dtype, op.out_qinfo.value_or(Quantization{})};
}

double activate(ActivationForm form, double a, double b, double x) {
  switch (form) {
    case ActivationForm::leaky_relu: return x > 0 ? x : a * x;
    case ActivationForm::hard_swish: return x * std::clamp(x / 6 + 0.5, 0.0, 1.0);
    case ActivationForm::gelu: return x * (0.5 + 0.5 * std::erf(x / std::numbers::sqrt2));
    case ActivationForm::logistic: return 0.5 + 0.5 * std::tanh(x / 2);
    case ActivationForm::tanh: return a * std::tanh(b * x);
    case ActivationForm::soft_relu: return x > 40 ? x : std::log1p(std::exp(x));
    case ActivationForm::elu: return x > 0 ? x : a * std::expm1(x);
    case ActivationForm::swish: return x / (1 + std::exp(-a * x));
    case ActivationForm::linear: return a * x + b;
    case ActivationForm::abs: return std::abs(x);
    case ActivationForm::square: return x * x;
    case ActivationForm::sqrt: return std::sqrt(x);
    case ActivationForm::gelu_tanh:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case ActivationForm::erf: return std::erf(x);
    case ActivationForm::exp: return std::exp(x);
    case ActivationForm::clamp: break;
  }
  return std::clamp(x, b, a);
}

}  // namespace

Definition activation() {
  return define<Activation>(
      {.summary = "One of 19 functions of each element", .fill_defaults = fill_defaults, .output = output});
}

ActivationTask::ActivationTask(const Problem& problem) {
  auto op = problem.operation.as<Activation>();
  fill_defaults(op, problem.inputs);
  const ActivationFunction fn = required(op.fn, "fn");
  form = traits_of(fn).form;
  a = op.a.value_or(HUGE_VALF);
  b = op.b.value_or(fn == ActivationFunction::identity ? -HUGE_VALF : 0);

  const auto become = [this](ActivationForm simpler, float new_a, float new_b) {
    form = simpler;
    a = new_a;
    b = new_b;
  };
  if (form == ActivationForm::leaky_relu && a == 0) become(ActivationForm::clamp, HUGE_VALF, 0);
  if (form == ActivationForm::linear && a == 0) become(ActivationForm::clamp, b, b);
  if (form == ActivationForm::tanh && b == 0) become(ActivationForm::clamp, 0, 0);
  if (form == ActivationForm::swish && a == 0) become(ActivationForm::linear, 0.5F, 0);
  rate = finite_float(std::numbers::log2e * (form == ActivationForm::tanh ? 2.0 * b : -a));

  const double scale = op.out_qinfo.value_or(Quantization{}).scale;
  const double coarse = scale < 1 ? 0x1p24 : 0x1p-24;
  to_steps = {static_cast<float>(1 / scale / coarse), static_cast<float>(coarse)};
}

ByteTable ActivationTask::table(const Problem& problem) const {
  return tabulate(problem.inputs[0], problem.output, [&](double x) { return activate(form, a, b, x); });
}

}  // namespace opsweep::ops
