#include "harness/trial/placed_tensors.h"

#include <fmt/core.h>

#include "harness/verdict/tally.h"
#include "support/text.h"

namespace opsweep {

PlacedTensors::PlacedTensors(Runner& runner, const Case& valid, bool for_timing, Shifted shifted)
    : specs_(inputs_of(valid.operation)), in_place_(valid.params.get_or("in_place", false)) {
  const auto misalign = static_cast<std::size_t>(valid.params.get<std::int64_t>("misalign"));
  const std::size_t count = specs_.size() + (in_place_ ? 0 : 1);
  const bool shifts_all = shifted == Shifted::all || count == 1 || misalign == 0;
  const std::size_t chosen = stable_hash(valid.id) % count;
  const auto add = [&](const TensorInfo& info, const std::string& name) {
    const bool is_chosen = !shifts_all && tensors_.size() == chosen;
    if (is_chosen) only_misaligned_ = name;
    const Placement placement{shifts_all || is_chosen ? misalign : 0, for_timing, valid.strides.at(tensors_.size())};
    return tensors_.emplace_back(runner, info, placement, name).place();
  };
  for (const InputSpec& spec : specs_)
    places_.push_back(add(valid.inputs.at(tensors_.size()), spec.name == "input" ? "the input" : spec.name));
  if (!in_place_) add(validate(valid.operation, valid.inputs), "the output");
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
  const TypeTraits& type = traits_of(wanted.info().dtype);
  return byte ? std::optional((offset + *byte) / type.block_bytes * type.block_elements) : std::nullopt;
}

}  // namespace opsweep
