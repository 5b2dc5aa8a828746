#include "harness/trial/placed_tensors.h"

#include <fmt/core.h>

#include "harness/verdict/tally.h"

namespace opsweep {

PlacedTensors::PlacedTensors(Runner& runner, const Case& valid, bool for_timing)
    : specs_(inputs_of(valid.operation)), in_place_(valid.params.get_or("in_place", false)) {
  const Placement placement{static_cast<std::size_t>(valid.params.get<std::int64_t>("misalign")), for_timing};
  for (const InputSpec& spec : specs_) {
    const std::string name = spec.name == "input" ? "the input" : spec.name;
    places_.push_back(tensors_.emplace_back(runner, valid.inputs.at(tensors_.size()), placement, name).place());
  }
  if (!in_place_) tensors_.emplace_back(runner, validate(valid.operation, valid.inputs), placement, "the output");
  places_.push_back(output().place());
}

void PlacedTensors::set_up(const std::vector<HostTensor>& inputs, std::byte prefill) const {
  for (std::size_t i = 0; i < inputs.size(); ++i) tensors_[i].write(inputs[i].bytes());
  if (!in_place_) output().fill(prefill, {});
}

void PlacedTensors::spoil_inputs() const {
  for (std::size_t i = 0; i < specs_.size(); ++i) tensors_[i].fill(prefills[1], {});
}

void PlacedTensors::check_inputs(const std::vector<HostTensor>& inputs, std::string& damage) const {
  for (std::size_t i = in_place_ ? 1 : 0; i < inputs.size(); ++i) {
    const auto compare = [&, i](std::size_t offset, std::span<const std::byte> piece) {
      const std::optional<std::size_t> changed = first_difference(inputs[i], offset, piece);
      if (!changed || !damage.empty()) return;
      damage = fmt::format("changed its input \"{}\", first at {}", specs_[i].name,
                           spelled_index(inputs[i].info().shape, *changed));
    };
    tensors_[i].inspect(compare, damage, {});
  }
}

std::optional<std::size_t> first_difference(const HostTensor& wanted, std::size_t offset,
                                            std::span<const std::byte> piece) {
  const std::optional<std::size_t> byte = first_changed_byte(wanted.bytes().subspan(offset, piece.size()), piece);
  return byte ? std::optional((offset + *byte) / size_of(wanted.info().dtype)) : std::nullopt;
}

}  // namespace opsweep
