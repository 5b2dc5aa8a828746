// The operators that XNNPACK sees as rows of channels.
#include "xnnpack/2022/operator.h"

namespace opsweep::plugins::xnn {
namespace {

/// As one channel in many rows: XNNPACK joins dense rows, and shares them among its threads.
Runner elementwise(const Problem& p, auto create, auto setup, auto... arguments) {
  return make(p, create, setup, std::tuple(p.input.elements), 1, 1, 1, arguments...);
}

/// The same, for a function of codes.
Runner by_table(const Problem& p, auto create, auto setup, auto... first) {
  const auto [low, high] = p.clamp();
  return elementwise(p, create, setup, first..., p.input.offset, p.input.scale, p.output.offset, p.output.scale, low,
                     high);
}

Runner clamp(const Problem& p, float low, float high) {
  if (p.input.dtype == OPSWEEP_F32) return elementwise(p, XNN(clamp_nc_f32), low, high);
  if (p.input.dtype == OPSWEEP_F16) return elementwise(p, XNN(clamp_nc_f16), low, high);
  need(is_8bit(p.input) && p.input.scale == p.output.scale && p.input.offset == p.output.offset,
       "XNNPACK's clamp keeps the quantization");
  if (p.input.dtype == OPSWEEP_QASYMM8) return elementwise(p, XNN(clamp_nc_u8), p.stored(low), p.stored(high));
  return elementwise(p, XNN(clamp_nc_s8), p.stored(low), p.stored(high));
}

Runner float_function(const Problem& p, const std::string& fn, float a) {
  const bool half = p.input.dtype == OPSWEEP_F16;
  if (fn == "leaky_relu")
    return half ? elementwise(p, XNN(leaky_relu_nc_f16), a) : elementwise(p, XNN(leaky_relu_nc_f32), a);
  if (fn == "hard_swish") return half ? elementwise(p, XNN(hardswish_nc_f16)) : elementwise(p, XNN(hardswish_nc_f32));
  need(!half, "XNNPACK lacks this function in f16");
  if (fn == "logistic") return elementwise(p, XNN(sigmoid_nc_f32));
  if (fn == "elu") return elementwise(p, XNN(elu_nc_f32), a);
  if (fn == "abs") return elementwise(p, XNN(abs_nc_f32));
  if (fn == "square") return elementwise(p, XNN(square_nc_f32));
  need(fn == "sqrt", "XNNPACK lacks this function in f32");
  return elementwise(p, XNN(square_root_nc_f32));
}

}  // namespace

Runner softmax(const Problem& p) {
  const Dims lines = p.softmax_lines();
  const std::int64_t length = lines[1];
  need(lines[2] == 1, "XNNPACK's softmax runs along the last axis");
  if (p.input.dtype == OPSWEEP_QASYMM8 && p.text("math") == "real") {
    return make(p, XNN(softmax_nc_qu8), std::tuple(lines[0]), length, length, length, p.input.scale * p.real("beta"), 0,
                p.output.scale);
  }
  need(p.input.dtype == OPSWEEP_F32 && p.real("beta") == 1,
       "XNNPACK's softmax is qasymm8 in real maths, or f32 with beta 1");
  return make(p, XNN(softmax_nc_f32), std::tuple(lines[0]), length, length, length);
}

Runner activation(const Problem& p) {
  const std::string fn = p.text("fn");
  const float a = p.real("a");
  if (fn == "relu") return clamp(p, 0, HUGE_VALF);
  if (fn == "bounded_relu") return clamp(p, 0, a);
  if (fn == "lu_bounded_relu") return clamp(p, p.real("b"), a);
  if (fn == "identity" && is_floating(p.input) && !p.flag("in_place")) return reshape(p);
  if (is_floating(p.input)) return float_function(p, fn, a);

  need(is_8bit(p.input), "XNNPACK has no 16-bit codes");
  const bool is_signed = p.input.dtype == OPSWEEP_QASYMM8_SIGNED;
  if (fn == "logistic") return is_signed ? by_table(p, XNN(sigmoid_nc_qs8)) : by_table(p, XNN(sigmoid_nc_qu8));
  if (fn == "tanh" && a == 1 && p.real("b") == 1)
    return is_signed ? by_table(p, XNN(tanh_nc_qs8)) : by_table(p, XNN(tanh_nc_qu8));
  if (fn == "elu" && is_signed) return by_table(p, XNN(elu_nc_qs8), a);
  need(fn == "leaky_relu" && !is_signed, "XNNPACK lacks this function for this type");
  return by_table(p, XNN(leaky_relu_nc_qu8), a);
}

Runner convert(const Problem& p) {
  need(!p.flag("per_channel"), "XNNPACK converts with one scale");
  const auto is = [&](int from, int to) { return p.input.dtype == from && p.output.dtype == to; };
  if (is(OPSWEEP_F32, OPSWEEP_QASYMM8))
    return elementwise(p, XNN(convert_nc_f32_qu8), p.output.scale, p.output.offset, 0, 255);
  if (is(OPSWEEP_F32, OPSWEEP_QASYMM8_SIGNED))
    return elementwise(p, XNN(convert_nc_f32_qs8), p.output.scale, p.output.offset, -128, 127);
  if (is(OPSWEEP_QASYMM8, OPSWEEP_F32)) return elementwise(p, XNN(convert_nc_qu8_f32), p.input.scale, p.input.offset);
  need(is(OPSWEEP_QASYMM8_SIGNED, OPSWEEP_F32), "XNNPACK converts between f32 and 8-bit codes");
  return elementwise(p, XNN(convert_nc_qs8_f32), p.input.scale, p.input.offset);
}

Runner reshape(const Problem& p) {
  if (is_8bit(p.input)) return elementwise(p, XNN(copy_nc_x8));
  return p.input.dtype == OPSWEEP_F32 || p.input.dtype == OPSWEEP_S32 ? elementwise(p, XNN(copy_nc_x32))
                                                                      : elementwise(p, XNN(copy_nc_x16));
}

Runner reduce(const Problem& p) {
  const Dims lines = p.reduced_lines();
  need(p.text("fn") == "mean" && !lines.empty(), "XNNPACK's only reduction is a mean over neighbouring axes");
  const auto [low, high] = p.clamp();
  if (lines[2] == 1 && p.input.dtype == OPSWEEP_F32) {
    return make(p, XNN(global_average_pooling_ncw_f32), std::tuple(1, lines[1]), lines[0], low, high);
  }
  const auto pool = [&](auto create, auto setup, auto... qinfo) {
    return make(p, create, setup, std::tuple(lines[0], lines[1]), lines[2], lines[2], lines[2], qinfo..., low, high);
  };
  const auto pool_codes = [&](auto create, auto setup) {
    return pool(create, setup, p.input.offset, p.input.scale, p.output.offset, p.output.scale);
  };
  switch (p.input.dtype) {
    case OPSWEEP_F32: return pool(XNN(global_average_pooling_nwc_f32));
    case OPSWEEP_F16: return pool(XNN(global_average_pooling_nwc_f16));
    case OPSWEEP_QASYMM8: return pool_codes(XNN(global_average_pooling_nwc_qu8));
    default: return pool_codes(XNN(global_average_pooling_nwc_qs8));
  }
}

}  // namespace opsweep::plugins::xnn
