#include <opsweep/ops/bbox_transform.h>

#include "reference/job.h"

namespace opsweep::reference {
namespace {

/// x or y of one box and class.
struct BoxSide {
  double low;
  double high;
  double shift;
  double growth;
  double least_weight;  ///< In magnitude.
};

/// std::min and std::clamp keep a NaN in their first argument.
void transform_side(const BoxSide& side, float image, const BboxTransform& op, const ErrorModel& model,
                    std::size_t index, Emitter& out) {
  const double last = std::max(std::floor(image / op.scale + 0.5F), 1.0F) - 1.0;
  const double low = side.low / op.scale;
  const double size = (side.high - side.low) / op.scale + 1;
  const double centre = side.shift * size + low + size / 2;
  const double growth = std::exp(std::min<double>(side.growth, op.clip));
  const std::array corners{centre - growth * size / 2, centre + growth * size / 2 - (op.correct_coords ? 1 : 0)};

  double largest = 0;
  for (const double term : {low, side.high / op.scale, low + size / 2, centre, corners[0], corners[1]}) {
    if (std::isfinite(term)) largest = std::max(largest, std::abs(term));
  }
  const double error = 10 * model.formula * largest;
  // With infinite corners or an overflow, the result depends on the order of the operations.
  const double shift = std::isfinite(side.shift) ? std::abs(side.shift) : 0;
  const double reciprocal = 1 / side.least_weight;  // A kernel may multiply by it.
  const bool overflows = std::max({largest * std::max(op.scale, 1.0F), shift, growth, reciprocal}) > model.largest / 32;
  const bool finite = std::isfinite(side.low + side.high + side.shift + side.growth);
  const bool judged =
      !overflows && !std::isinf(side.low) && !std::isinf(side.high) && (finite || model.judges_special());

  const double factor = op.apply_scale ? op.scale : 1;
  const auto result = [&](double corner) { return std::clamp(corner, 0.0, last) * factor; };
  for (std::size_t i = 0; i < 2; ++i) {
    const double r = result(corners.at(i));
    // Error that the clamp cuts off is not granted.
    const double reach = std::max(r - result(corners.at(i) - error), result(corners.at(i) + error) - r);
    if (judged) {
      out.real(index + 2 * i, r, std::max(reach, 2 * model.rounding * r));
    } else {
      out.unjudged(index + 2 * i, r);
    }
  }
}

}  // namespace

void bbox_transform(const Job& job) {
  const auto op = job.problem().operation.as<BboxTransform>();
  const Input boxes = job.input(0);
  const Input deltas = job.input(1);
  const auto classes = static_cast<std::size_t>(job.problem().output.shape[1] / 4);
  const std::array image{op.img_width.value_or(1), op.img_height.value_or(1)};
  job.for_each(job.problem().output.elements() / 4, [&](std::size_t number, Emitter& out) {
    for (std::size_t axis = 0; axis < 2; ++axis) {
      const std::size_t box = number / classes * 4 + axis;
      const std::size_t delta = number * 4 + axis;
      const BoxSide side{boxes.real(box), boxes.real(box + 2), deltas.real(delta) / op.weights.at(axis),
                         deltas.real(delta + 2) / op.weights.at(axis + 2),
                         std::min(std::abs(op.weights.at(axis)), std::abs(op.weights.at(axis + 2)))};
      transform_side(side, image.at(axis), op, job.model(), delta, out);
    }
  });
}

}  // namespace opsweep::reference
