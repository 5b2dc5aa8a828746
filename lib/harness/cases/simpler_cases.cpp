#include "harness/cases/simpler_cases.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <tuple>

#include "support/usage_error.h"

namespace opsweep {
namespace {

auto complexity(const Case& one) {
  std::size_t elements = 0;
  for (const TensorInfo& input : one.inputs) elements += input.elements();
  return std::tuple(elements, one.id.size(), one.id);
}

std::vector<std::int64_t> smaller_integers(std::int64_t value) {
  return {0, 1, 2, value / 2, value - value / 8, value - (value > 0 ? 1 : -1)};
}

struct SimplerValues {
  std::vector<Value> operator()(std::int64_t value) const {
    const std::vector<std::int64_t> integers = smaller_integers(value);
    return {integers.begin(), integers.end()};
  }

  std::vector<Value> operator()(float /*value*/) const { return {1.0F, 2.0F, 0.5F}; }

  std::vector<Value> operator()(const Quantization& qinfo) const {
    return {Quantization{1, 0}, Quantization{0.1F, 0}, Quantization{qinfo.scale, 0}, Quantization{1, qinfo.offset}};
  }

  std::vector<Value> operator()(const Shape& items) const {
    std::vector<Value> values;
    for (std::size_t i = 0; i < items.size(); ++i) {
      Shape changed = items;
      for (const std::int64_t item : smaller_integers(items[i])) {
        changed[i] = item;
        values.emplace_back(changed);
      }
      changed.erase(changed.begin() + static_cast<std::ptrdiff_t>(i));
      if (!changed.empty()) values.emplace_back(changed);
    }
    return values;
  }

  std::vector<Value> operator()(const auto& /*others*/) const { return {}; }
};

}  // namespace

std::vector<Case> simpler_cases(const Case& one) {
  const OperatorKeys& op = operator_keys(one.operation.name);
  // Only what the id says, so that the defaults which follow from the rest go on following.
  Params given = one.params;
  for (const ParamSpec& spec : op.keys) {
    if (one.id.find("/" + spec.name + "=") == std::string::npos) given.erase(spec.name);
  }

  std::map<decltype(complexity(one)), Case> found;
  const auto offer = [&](const Params& params) {
    try {
      Case candidate = make_case(op, params);
      if (candidate.rejection.empty() && complexity(candidate) < complexity(one))
        found.emplace(complexity(candidate), std::move(candidate));
    } catch (const UsageError&) {  // NOLINT(bugprone-empty-catch): the step took a key away that the case needs.
    }
  };
  for (const Params::Entry& entry : given) {
    Params changed = given;
    for (const Value& value : std::visit(SimplerValues{}, entry.value)) {
      changed.set(entry.name, value);
      offer(changed);
    }
    changed.erase(entry.name);
    offer(changed);
  }

  std::vector<Case> cases;
  cases.reserve(found.size());
  for (auto& entry : found) cases.push_back(std::move(entry.second));
  return cases;
}

std::vector<HostTensor> slices_of(const HostTensor& tensor, std::size_t axis) {
  const TensorInfo& info = tensor.info();
  const auto length = static_cast<std::size_t>(info.shape[axis]);
  const std::size_t step =
      TensorInfo{{info.shape.begin() + static_cast<std::ptrdiff_t>(axis) + 1, info.shape.end()}, info.dtype}.bytes();
  std::vector<HostTensor> slices;
  const bool cuts_blocks = axis + 1 == info.shape.size() && traits_of(info.dtype).block_elements > 1;
  if (length < 2 || cuts_blocks) return slices;
  const std::array<std::pair<std::size_t, std::size_t>, 4> parts{
      {{0, length / 2}, {length / 2, length}, {0, length - 1}, {1, length}}};
  for (const auto& [begin, end] : parts) {
    TensorInfo part = info;
    part.shape[axis] = static_cast<std::int64_t>(end - begin);
    HostTensor& slice = slices.emplace_back(part);
    for (std::size_t outer = 0; outer < info.bytes() / (length * step); ++outer) {
      std::memcpy(&slice.bytes()[outer * (end - begin) * step], &tensor.bytes()[(outer * length + begin) * step],
                  (end - begin) * step);
    }
  }
  return slices;
}

}  // namespace opsweep
