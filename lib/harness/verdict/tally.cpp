#include "harness/verdict/tally.h"

#include <fmt/core.h>
#include <opsweep/element.h>

#include <algorithm>
#include <charconv>

#include "core/check.h"

namespace opsweep {
namespace {

constexpr std::size_t examples_kept = 5;

/// got - expected; infinite where a NaN or an infinity does not match.
double error_of(double got, double expected, DataType type) {
  if (std::isnan(expected) || std::isnan(got)) return std::isnan(expected) && std::isnan(got) ? 0 : HUGE_VAL;
  if (got == expected) return 0;
  // An infinity is the step after the largest number, so a result within its bound of overflowing may be either.
  const double overflow = std::ldexp(2, traits_of(type).max_exponent);
  if (std::isinf(got) && std::isfinite(expected) && got * expected > 0 && std::abs(expected) >= overflow / 2) {
    return std::copysign(std::max(overflow - std::abs(expected), 0.0), got);
  }
  return got - expected;
}

/// A float that was judged by its bits is shown by its value.
double as_value(double read, DataType read_as, DataType type) {
  if (read_as == type) return read;
  alignas(double) std::array<std::byte, sizeof(double)> bits{};
  store_element(read_as, bits.data(), 0, read);
  return load_element(type, bits.data(), 0);
}

/// Digits beyond these would only show the order in which threads finished.
double four_digits(double value) {
  const std::string text = fmt::format("{:.4g}", value);
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

}  // namespace

Shape index_in(const Shape& shape, std::size_t flat) {
  Shape index(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    index[axis] = static_cast<std::int64_t>(flat % static_cast<std::size_t>(shape[axis]));
    flat /= static_cast<std::size_t>(shape[axis]);
  }
  return index;
}

std::string spelled_index(const Shape& shape, std::size_t flat) {
  return "[" + comma_list(index_in(shape, flat), [](std::int64_t at) { return std::to_string(at); }) + "]";
}

void Tally::add(const ReferenceBlock& block, const TensorInfo& output, const void* data) {
  for (const Expected& expected : block.elements) {
    if (expected.bound == HUGE_VAL) continue;
    ++judged_;
    const double got = load_element(block.read_as, data, expected.index);
    double error = got - expected.value;
    if (!std::isfinite(error)) error = error_of(got, expected.value, block.read_as);
    if (block.also_right && error != 0 && block.also_right(expected, got)) error = 0;
    const double size = std::abs(error);
    if (size > worst_ratio_ * expected.bound || (size > 0 && expected.bound == 0)) worst_ratio_ = size / expected.bound;
    max_abs_ = std::max(max_abs_, size);
    if (size < HUGE_VAL) {
      signed_sum_ += error;
      ++finite_;
    }
    // Written so that a bound of NaN fails.
    if (!(size <= expected.bound)) {
      const DataType type = output.dtype;
      add_wrong({expected.index, as_value(expected.value, block.read_as, type), expected.bound},
                as_value(got, block.read_as, type), output);
    }

    nans_expected_ += std::isnan(expected.value) ? 1 : 0;
    constant_.low = std::max(constant_.low, expected.value - expected.bound);
    constant_.high = std::min(constant_.high, expected.value + expected.bound);
  }
  if (!is_float(block.read_as)) constant_ = {std::ceil(constant_.low), std::floor(constant_.high)};
}

void Tally::add_wrong(const Expected& expected, double got, const TensorInfo& output) {
  ++wrong_.count;
  if (wrong_.first.size() < examples_kept) wrong_.first.push_back({expected, got});
  wrong_.position.resize(output.shape.size());
  std::size_t flat = expected.index;
  for (std::size_t axis = output.shape.size(); axis-- > 0;) {
    wrong_.position[axis].add(static_cast<double>(flat % static_cast<std::size_t>(output.shape[axis])));
    flat /= static_cast<std::size_t>(output.shape[axis]);
  }
  if (std::isnan(got) || std::isnan(expected.value)) {
    ++(std::isnan(got) ? wrong_.nans : wrong_.missed_nans);
    return;
  }
  wrong_.got.add(got);
  wrong_.steps.add(got - (is_float(output.dtype) ? expected.value : std::rint(expected.value)));
  wrong_.factor.add(expected.value == 0 ? HUGE_VAL : got / expected.value);
  if (is_float(output.dtype)) return;
  const CodeRange range = code_range(output.dtype);
  const bool saturated = expected.value <= range.lowest + 0.5 || expected.value >= range.highest - 0.5;
  if (saturated && std::abs(got - expected.value) > 2) ++wrong_.wrapped;
}

void Tally::merge(const Tally& other) {
  judged_ += other.judged_;
  nans_expected_ += other.nans_expected_;
  finite_ += other.finite_;
  worst_ratio_ = std::max(worst_ratio_, other.worst_ratio_);
  max_abs_ = std::max(max_abs_, other.max_abs_);
  signed_sum_ += other.signed_sum_;
  constant_ = {std::max(constant_.low, other.constant_.low), std::min(constant_.high, other.constant_.high)};

  const WrongElements& more = other.wrong_;
  if (more.count == 0) return;
  wrong_.count += more.count;
  wrong_.first.insert(wrong_.first.end(), more.first.begin(), more.first.end());
  std::ranges::sort(wrong_.first, {}, [](const WrongElements::Example& example) { return example.expected.index; });
  wrong_.first.resize(std::min(wrong_.first.size(), examples_kept));
  wrong_.position.resize(more.position.size());
  for (std::size_t axis = 0; axis < more.position.size(); ++axis) wrong_.position[axis].merge(more.position[axis]);
  wrong_.got.merge(more.got);
  wrong_.steps.merge(more.steps);
  wrong_.factor.merge(more.factor);
  wrong_.nans += more.nans;
  wrong_.missed_nans += more.missed_nans;
  wrong_.wrapped += more.wrapped;
}

ErrorStats Tally::stats(const Shape& shape) const {
  ErrorStats stats{worst_ratio_, max_abs_, finite_ == 0 ? 0 : four_digits(signed_sum_ / static_cast<double>(finite_)),
                   wrong_.count};
  for (const auto& [expected, got] : wrong_.first) {
    stats.first_mismatches.push_back({index_in(shape, expected.index), got, expected.value, expected.bound});
  }
  return stats;
}

}  // namespace opsweep
