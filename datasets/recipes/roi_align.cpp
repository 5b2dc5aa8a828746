#include <opsweep/ops/roi_align.h>

#include <algorithm>
#include <limits>

#include "harness/cases/recipe.h"

namespace opsweep::datasets {
namespace {

struct RoiKeys {
  std::optional<int> num_rois;

  void describe(auto& table) { table("num_rois", num_rois, "The rows of rois"); }
};

std::vector<TensorInfo> image_and_rois(const Params& params) {
  if (!params.has("num_rois")) throw InvalidArgument("num_rois is required");
  const TensorInfo image = main_tensor(params);
  return {image,
          {{params.get<std::int64_t>("num_rois"), 5},
           is_quantized(image.dtype) ? DataType::qasymm16 : image.dtype,
           is_quantized(image.dtype) ? Quantization{0.125F, 0} : Quantization{}}};
}

/// In pixels. Small regions are the common ones, as among a detector's proposals: half span under a sixth of a side.
Range inner_region(const Random& draws, double extent) {
  const double share = draws.real(0);
  const double size = std::min(1 + (0.02 + 0.55 * share * share) * extent, extent - 1);
  const double low = draws.real(1) * (extent - 1 - size);
  return {low, low + size};
}

/// Regions on and over the edges. Those of 8 pixels put the samples of 4 bins exactly on -1 and on `extent`.
Range edge_region(std::size_t kind, const Random& draws, double extent) {
  const double inside = draws.real(0) * extent;
  const double over = draws.real(1, 0, 4);
  const std::array<Range, 9> regions{{{0, extent},
                                      {inside, extent},
                                      {inside, extent + over},
                                      {-over, inside},
                                      {extent - 3.5, extent + 4.5},
                                      {-3.5, 4.5},
                                      {extent - 3, extent + 5},
                                      {-3 - over, extent + inside + 3},
                                      {extent + 2, extent + 3 + inside}}};
  return regions.at(kind % regions.size());
}

/// Regions that would take for ever if every sample were visited, and ones whose size float32 cannot hold.
Range huge_region(std::size_t kind, const Random& draws, double extent) {
  const double inside = draws.real(0) * extent;
  const std::array<Range, 7> regions{{{inside, 20 * extent},
                                      {-9 * extent, inside},
                                      {-500, 700},
                                      {inside, 1e9},
                                      {-1e9, 1e9},
                                      {0, 1e30},
                                      {-3e38, 3e38}}};
  return regions.at(kind % regions.size());
}

/// Batch index, x1, y1, x2, y2.
using Roi = std::array<double, 5>;

/// Inverted, empty, tiny and non-finite regions, and batch indices that are fractional or out of range.
void make_odd(Roi& roi, std::size_t number, double images, bool codes) {
  const std::size_t axis = number / 10 % 2;
  const double infinity = std::numeric_limits<double>::infinity();
  switch (number % 10) {
    case 0: std::swap(roi[1 + axis], roi[3 + axis]); break;
    case 1: roi[3 + axis] = roi[1 + axis]; break;
    case 2: roi[3 + axis] = roi[1 + axis] + 0.25; break;
    case 3: roi[0] = axis == 0 ? images : 60000; break;
    case 4: roi[0] = codes ? 65535 : -1; break;
    case 5: roi[0] += codes ? 0 : 0.75; break;
    case 6: roi.at(number / 10 % 5) = std::numeric_limits<double>::quiet_NaN(); break;
    case 7: roi.at(4 - number / 10 % 5) = axis == 0 ? infinity : -infinity; break;
    default: break;
  }
}

void fill_rois(HostTensor& rois, const Shape& shape, const RoiAlign& op, const Fill& fill) {
  const bool codes = is_quantized(rois.info().dtype);
  const double largest = std::min(is_float(rois.info().dtype) ? traits_of(rois.info().dtype).highest : 65504, 3e38);
  for (std::size_t number = 0; number < rois.size() / 5; ++number) {
    const Random random = fill.stream(1).random.stream(number);
    Roi roi{static_cast<double>(shape[0] - 1 - static_cast<std::int64_t>(number) % shape[0])};
    for (std::size_t axis = 0; axis < 2; ++axis) {
      const auto extent = static_cast<double>(shape[(op.layout == Layout::nchw ? 3 : 2) - axis]);
      // An axis at a time is unusual, and then both: two axes with no samples on the image would show nothing.
      const bool unusual = number % 3 != axis;
      Range side = inner_region(random.stream(axis), extent);
      if (unusual && fill.name == "edge_rois") side = edge_region(number / 3, random.stream(axis), extent);
      if (unusual && fill.name == "huge_rois") side = huge_region(number / 3, random.stream(axis), extent);
      roi[1 + axis] = std::clamp(side.low / op.spatial_scale, -largest, largest);
      roi[3 + axis] = std::clamp(side.high / op.spatial_scale, -largest, largest);
    }
    if (fill.name == "odd_rois") make_odd(roi, number, static_cast<double>(shape[0]), codes);
    for (std::size_t i = 0; i < roi.size(); ++i) rois.set(5 * number + i, i == 0 ? roi[i] : rois.to_stored(roi[i]));
  }
}

void fill_image_and_rois(const Params& params, Fill fill, std::vector<HostTensor>& inputs) {
  fill_rois(inputs[1], inputs[0].info().shape, from_params<RoiAlign>(params), fill);
  if (fill.name.ends_with("_rois")) fill.name = "uniform";
  // A NaN in every row would leave no region to judge.
  if (fill.name == "non_finite") fill.line_length = std::max<std::size_t>(inputs[0].size() / 16, 1);
  fill_tensor(inputs[0], fill);
}

Recipe roi_align() {
  return {.keys = param_specs<RoiKeys>(),
          .fills = {"edge_rois", "odd_rois", "huge_rois"},
          .inputs = image_and_rois,
          .describe_files =
              [](Params& params, const std::vector<TensorInfo>& files) {
                describe_main_tensor(params, files[0]);
                params.set("num_rois", files[1].shape.empty() ? 1 : files[1].shape[0]);
              },
          .fill = fill_image_and_rois};
}

const Registration for_roi_align("roi_align", roi_align);

}  // namespace
}  // namespace opsweep::datasets
