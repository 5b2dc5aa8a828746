#include "harness/verdict/diagnosis.h"

#include <fmt/core.h>

#include <utility>

namespace opsweep {
namespace {

/// The axis along which the wrong elements are confined the most.
std::string shared_place(const WrongElements& wrong, const Shape& shape) {
  std::string place;
  double least_chance = 0.02;  // That elements strewn at random would be so confined.
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const auto [low, high] = wrong.position[axis];
    const auto size = static_cast<double>(shape[axis]);
    const double width = high - low + 1;
    const bool at_end = high == size - 1;
    const bool last_axis = axis + 1 == shape.size();
    double chance = std::pow(width / size, static_cast<double>(wrong.count));
    if (last_axis && at_end && width <= size / 2) chance = std::min(chance, 0.01);  // A tail is the usual suspect.
    if (chance > least_chance || (wrong.count == 1 && !at_end)) continue;
    least_chance = chance;
    if (last_axis && (at_end || low == 0)) {
      place = fmt::format("only in the {} {} of each line", at_end ? "last" : "first", width);
    } else if (width == 1) {
      place = fmt::format("only at index {} of axis {}", low, axis);
    } else {
      place = fmt::format("only at indices {} to {} of axis {}", low, high, axis);
    }
  }
  return place;
}

std::string shared_error(const WrongElements& wrong, DataType type) {
  if (wrong.nans == wrong.count) return "all NaN";
  if (wrong.missed_nans == wrong.count) return "all should be NaN";
  if (wrong.nans + wrong.missed_nans > 0) return "";
  const char* side = wrong.steps.low > 0 ? "high" : "low";
  const double largest = std::max(-wrong.steps.low, wrong.steps.high);
  if (wrong.wrapped == wrong.count && largest > std::ldexp(1, 8 * static_cast<int>(size_of(type)) - 1)) {
    return "all should have saturated, and look wrapped";
  }
  if (!is_float(type) && wrong.steps.single()) {
    return largest == 1 ? fmt::format("all one step {}", side) : fmt::format("all {} steps {}", largest, side);
  }
  if (!is_float(type) && largest == 1) return "all one step off, either way";
  if (wrong.count == 1) return "";
  if (wrong.got.single()) return fmt::format("all {:.9g}", wrong.got.low);
  const double factor = wrong.factor.low;
  if (is_float(type) && wrong.factor.high - factor < 0.05 * std::abs(factor - 1))
    return fmt::format("all {:.6g} times the right value", factor);
  return wrong.steps.low > 0 || wrong.steps.high < 0 ? fmt::format("all too {}", side) : "";
}

}  // namespace

std::string diagnose(const WrongElements& wrong, const TensorInfo& output) {
  std::string text =
      fmt::format("{} of {} elements {} wrong", wrong.count, output.elements(), wrong.count == 1 ? "is" : "are");
  const char* separator = ": ";
  std::string error = shared_error(wrong, output.dtype);
  if (wrong.count == 1 && error.starts_with("all ")) error.erase(0, 4);
  for (const std::string& part : {shared_place(wrong, output.shape), error}) {
    if (!part.empty()) text.append(std::exchange(separator, "; ")).append(part);
  }
  return text;
}

}  // namespace opsweep
