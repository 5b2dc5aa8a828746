#include <opsweep/ops/bbox_transform.h>

#include <algorithm>
#include <limits>

#include "harness/cases/recipe.h"

namespace opsweep::datasets {
namespace {

struct DeltaKeys {
  std::optional<Quantization> deltas_qinfo;

  void describe(auto& table) { table("deltas_qinfo", deltas_qinfo, "SCALE:OFFSET of the deltas of qasymm16 boxes"); }
};

std::vector<TensorInfo> boxes_and_deltas(const Params& params) {
  TensorInfo deltas = main_tensor(params);
  const TensorInfo boxes{{deltas.shape.empty() ? 1 : deltas.shape[0], 4}, deltas.dtype, deltas.qinfo};
  if (boxes.dtype == DataType::qasymm16) {
    if (!params.has("deltas_qinfo")) throw InvalidArgument("deltas_qinfo is required with qasymm16 boxes");
    deltas = {deltas.shape, DataType::qasymm8, params.get<Quantization>("deltas_qinfo")};
  }
  return {boxes, deltas};
}

/// x1 and x2, or y1 and y2, of a box in an image of that size.
Range box_side(const std::string& fill, const Random& draws, double image, double pixel) {
  const double centre = draws.real(0, 0.15, 0.85) * image;
  // Small enough to stay in the image after the largest growth.
  if (fill == "near_clip") return {centre, centre + draws.real(1, 0, 2) * pixel};
  const double half = draws.real(1, 0, 0.15) * image;
  if (fill != "odd_boxes") return {centre - half, centre + half};
  const std::array<Range, 8> odd{{{centre + half, centre - half},
                                  {centre, centre},
                                  {centre, centre - pixel},
                                  {0, 0},
                                  {0, image - pixel},
                                  {-half, half},
                                  {image - half, image + half},
                                  {image + half, image + centre + half}}};
  return odd.at(draws.below(2, odd.size()));
}

void fill_boxes(HostTensor& boxes, const BboxTransform& op, const Fill& fill) {
  const std::array image{op.img_width.value_or(1), op.img_height.value_or(1)};
  const Random random = fill.stream(1).random;
  generate(boxes, fill.threads, [&](std::size_t i) {
    const Range side = box_side(fill.name, random.stream(i / 4 * 2 + i % 2), image.at(i % 2), op.scale);
    if (fill.name == "non_finite" && i % 13 == 6) return std::numeric_limits<double>::quiet_NaN();
    return boxes.to_stored(i % 4 < 2 ? side.low : side.high);
  });
}

/// Unless a pattern or a range says otherwise, deltas are small, so that few results are clamped.
void fill_boxes_and_deltas(const Params& params, Fill fill, std::vector<HostTensor>& inputs) {
  const auto op = from_params<BboxTransform>(params);
  HostTensor& deltas = inputs[1];
  fill_boxes(inputs[0], op, fill);
  const bool near_clip = fill.name == "near_clip";
  if (near_clip || fill.name == "odd_boxes") fill.name = "uniform";
  if (fill.name != "uniform" || fill.range) {
    fill_tensor(deltas, fill);
    return;
  }
  generate(deltas, fill.threads, [&](std::size_t i) {
    const double middle = near_clip && i % 4 >= 2 ? op.clip : 0;
    return deltas.to_stored((middle + fill.random.real(i, -0.5, 0.5)) * op.weights.at(i % 4));
  });
}

Recipe bbox_transform() {
  return {.keys = param_specs<DeltaKeys>(),
          .fills = {"near_clip", "odd_boxes"},
          .default_qinfo = Quantization{0.125F, 0},
          .drop_unused =
              [](Params& params) {
                if (main_tensor(params).dtype != DataType::qasymm16) params.erase("deltas_qinfo");
              },
          .inputs = boxes_and_deltas,
          .describe_files =
              [](Params& params, const std::vector<TensorInfo>& files) {
                describe_main_tensor(params, {files[1].shape, files[0].dtype});
              },
          .fill = fill_boxes_and_deltas};
}

const Registration for_bbox_transform("bbox_transform", bbox_transform);

}  // namespace
}  // namespace opsweep::datasets
