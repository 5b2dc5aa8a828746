// The Arm Compute Library's NEON functions as a plugin. ACL lists dimensions the other way round.
#include <arm_compute/core/Version.h>
#include <arm_compute/runtime/Scheduler.h>

#include <map>

#include "acl/layer.h"

namespace opsweep::plugins::acl {
namespace {

void softmax(const Problem& p, Layer& layer) {
  Dims lines = p.softmax_lines();
  need(lines[2] == 1 && p.text("math") != "fixed_point", "ACL's NEON softmax runs along the last axis, in real maths");
  lines.pop_back();
  if (p.op == "softmax") {
    layer.configure<ac::NESoftmaxLayer>(layer.input("input", lines), layer.output(lines), p.real("beta"), 0);
  } else {
    layer.configure<ac::NELogSoftmaxLayer>(layer.input("input", lines), layer.output(lines), p.real("beta"), 0);
  }
}

void activation(const Problem& p, Layer& layer) {
  using enum ac::ActivationLayerInfo::ActivationFunction;
  static const std::map<std::string, ac::ActivationLayerInfo::ActivationFunction> functions{
      {"relu", RELU},
      {"bounded_relu", BOUNDED_RELU},
      {"lu_bounded_relu", LU_BOUNDED_RELU},
      {"leaky_relu", LEAKY_RELU},
      {"hard_swish", HARD_SWISH},
      {"abs", ABS},
      {"square", SQUARE},
      {"sqrt", SQRT},
      {"identity", IDENTITY},
      {"logistic", LOGISTIC},
      {"tanh", TANH},
      {"soft_relu", SOFT_RELU},
      {"elu", ELU},
      {"linear", LINEAR}};
  need(functions.contains(p.text("fn")), "ACL lacks this function");
  const Dims flat{p.input.elements};
  layer.configure<ac::NEActivationLayer>(layer.input("input", flat), layer.output(flat),
                                         ac::ActivationLayerInfo(functions.at(p.text("fn")), p.real("a"), p.real("b")));
}

void reduce(const Problem& p, Layer& layer) {
  using enum ac::ReductionOperation;
  static const std::map<std::string, ac::ReductionOperation> kinds{
      {"sum", SUM}, {"mean", MEAN_SUM}, {"sum_square", SUM_SQUARE}, {"prod", PROD},
      {"min", MIN}, {"max", MAX},       {"argmin", ARG_IDX_MIN},    {"argmax", ARG_IDX_MAX}};
  need(p.text("fn") != "sum_square" || !is_8bit(p.input), "ACL throws at run time for squares of codes");
  Dims lines = p.reduced_lines();
  if (lines.empty()) {
    need(p.text("fn") == "mean", "ACL reduces over separate axes for a mean only");
    ac::Coordinates axes;
    Dims kept = shape_of(p.input);
    for (const int axis : p.tuple<int>("axes")) {
      axes.set(axes.num_dimensions(), p.input.rank - 1 - p.axis(axis));
      kept[p.axis(axis)] = 1;
    }
    layer.configure<ac::NEReduceMean>(layer.input("input"), axes, true, layer.output(kept));
    return;
  }
  if (lines[2] == 1) lines.pop_back();
  Dims kept = lines;
  kept[1] = 1;
  layer.configure<ac::NEReductionOperation>(layer.input("input", lines), layer.output(kept),
                                            static_cast<unsigned>(lines.size() - 2), kinds.at(p.text("fn")), true);
}

void requantize(const Problem& p, Layer& layer) {
  need(!p.flag("per_channel") && p.text("rounding") == "double",
       "ACL's output stage has one multiplier, and rounds twice");
  const std::int64_t columns = p.input.rank > 0 ? p.input.shape[p.input.rank - 1] : 1;
  const Dims shape{p.input.elements / columns, columns};
  ac::GEMMLowpOutputStageInfo stage;
  stage.type = ac::GEMMLowpOutputStageType::QUANTIZE_DOWN_FIXEDPOINT;
  stage.gemmlowp_offset = p.integer("offset");
  stage.gemmlowp_multiplier = p.integer("multiplier");
  stage.gemmlowp_shift = p.integer("shift");
  stage.gemmlowp_min_bound = p.integer("min");
  stage.gemmlowp_max_bound = p.integer("max");
  stage.output_data_type = type_of(p.output);
  layer.configure<ac::NEGEMMLowpOutputStage>(layer.input("input", shape), layer.input("bias"), layer.output(shape),
                                             stage);
}

void bbox_transform(const Problem& p, Layer& layer) {
  const std::vector<float> w = p.tuple<float>("weights");
  layer.configure<ac::NEBoundingBoxTransform>(
      layer.input("boxes"), layer.output(), layer.input("deltas"),
      ac::BoundingBoxTransformInfo(p.real("img_width"), p.real("img_height"), p.real("scale"), p.flag("apply_scale"),
                                   {w[0], w[1], w[2], w[3]}, p.flag("correct_coords"), p.real("clip")));
}

void roi_align(const Problem& p, Layer& layer) {
  need(!p.flag("aligned"), "ACL has no aligned form");
  const auto pooled = p.tuple<unsigned>("pooled");
  ac::Tensor* rois = layer.input("rois");
  if (p.text("layout") == "nhwc") layer.layout = ac::DataLayout::NHWC;
  layer.configure<ac::NEROIAlignLayer>(
      layer.input("input"), rois, layer.output(),
      ac::ROIPoolingLayerInfo(pooled[1], pooled[0], p.real("spatial_scale"),
                              static_cast<unsigned>(std::max(p.integer("sampling_ratio"), 0))));
}

void reshape(const Problem& p, Layer& layer) {
  need(p.input.dtype < OPSWEEP_QASYMM16, "ACL throws at run time for 16-bit codes");
  layer.configure<ac::NEReshapeLayer>(layer.input("input"), layer.output());
}

template <class Function>
void convert(const Problem& p, Layer& layer) {
  need(!p.flag("per_channel"), "ACL has no per-channel offsets");
  layer.configure<Function>(layer.input("input", {p.input.elements}), layer.output({p.input.elements}));
}

Runner prepare(const Problem& problem) {
  static const std::map<std::string, void (*)(const Problem&, Layer&)> operators{
      {"softmax", softmax},
      {"log_softmax", softmax},
      {"activation", activation},
      {"reduce", reduce},
      {"requantize", requantize},
      {"bbox_transform", bbox_transform},
      {"roi_align", roi_align},
      {"reshape", reshape},
      {"quantize", convert<ac::NEQuantizationLayer>},
      {"dequantize", convert<ac::NEDequantizationLayer>},
      {"binary", binary},
      {"pool2d", pool2d},
      {"matmul", matmul},
      {"conv2d", conv2d}};
  need(operators.contains(problem.op), "ACL has no such operator");
  const auto threads = static_cast<unsigned>(problem.raw.threads);
  if (ac::Scheduler::get().num_threads() != threads) ac::Scheduler::get().set_num_threads(threads);
  const auto layer = std::make_shared<Layer>(problem);
  operators.at(problem.op)(problem, *layer);
  return [layer](const opsweep_call& call) { layer->run(call); };
}

}  // namespace
}  // namespace opsweep::plugins::acl

const opsweep_plugin* opsweep_plugin_entry() {
  using namespace opsweep::plugins;
  const std::string build = arm_compute::build_information();
  static const std::string description = build.substr(0, build.find(' '));
  static const opsweep_plugin plugin = make_plugin<acl::prepare>("acl", description.c_str(), /*padding=*/64);
  return &plugin;
}
