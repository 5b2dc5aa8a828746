#include "harness/trial/trial.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "harness/verdict/tally.h"

namespace opsweep {
namespace {

// An element that keeps both, in two runs, was never written. The first is NaN as a float.
constexpr std::byte first_prefill{0xFF};
constexpr std::byte second_prefill{0x5A};

std::vector<GuardedTensor> place(BufferPool& pool, const Case& valid, bool in_place, bool for_timing) {
  const Placement placement{static_cast<std::size_t>(valid.params.get<std::int64_t>("misalign")), for_timing};
  std::vector<GuardedTensor> guarded;
  for (const InputSpec& spec : inputs_of(valid.operation)) {
    guarded.emplace_back(pool, valid.inputs.at(guarded.size()), placement,
                         spec.name == "input" ? "the input" : spec.name);
  }
  if (!in_place) guarded.emplace_back(pool, validate(valid.operation, valid.inputs), placement, "the output");
  return guarded;
}

bool all_bytes_are(const std::byte* element, std::size_t size, std::byte value) {
  return std::all_of(element, element + size, [&](std::byte byte) { return byte == value; });
}

bool holds_prefill(const HostTensor& output) {
  const std::size_t size = size_of(output.info().dtype);
  const std::span<const std::byte> bytes = output.bytes();
  for (auto at = bytes.begin(); (at = std::find(at, bytes.end(), first_prefill)) != bytes.end();) {
    const std::size_t block = static_cast<std::size_t>(at - bytes.begin()) / size * size;
    if (all_bytes_are(&bytes[block], size, first_prefill)) return true;
    at = bytes.begin() + static_cast<std::ptrdiff_t>(block + size);
  }
  return false;
}

/// Keeps the index of the first element that differs from `wanted`.
GuardedTensor::Visit compare_with(const HostTensor& wanted, std::optional<std::size_t>& index) {
  return [&](std::size_t offset, std::span<const std::byte> piece) {
    const std::span<const std::byte> same = wanted.bytes().subspan(offset, piece.size());
    if (index || std::memcmp(piece.data(), same.data(), piece.size()) == 0) return;
    const auto byte = static_cast<std::size_t>(std::ranges::mismatch(piece, same).in1 - piece.begin());
    index = (offset + byte) / size_of(wanted.info().dtype);
  };
}

}  // namespace

Trial::Trial(BufferPool& pool, const Case& valid, const std::vector<HostTensor>& inputs, bool for_timing)
    : backend_(pool.backend()),
      data_(inputs),
      specs_(inputs_of(valid.operation)),
      in_place_(valid.params.get_or("in_place", false)),
      guarded_(place(pool, valid, in_place_, for_timing)),
      output_(guarded_output().tensor().view(validate(valid.operation, valid.inputs))) {
  for (const GuardedTensor& guarded : guarded_) tensors_.push_back(guarded.tensor());
  for (std::size_t i = 0; i < inputs.size(); ++i) guarded_[i].write(inputs[i].bytes());
}

void Trial::run_once(const PreparedOperator& prepared, std::byte prefill) const {
  if (in_place_) {
    guarded_[0].write(data_[0].bytes());
  } else {
    guarded_output().fill(prefill);
  }
  prepared.run(inputs(), output_);
  backend_.finish();
}

Trial::Outcome Trial::run(const PreparedOperator& prepared, std::uint64_t repeat) const {
  Outcome outcome{HostTensor(output_.info()), ""};
  run_once(prepared, first_prefill);
  outcome.violation = guarded_output().inspect([&](std::size_t offset, std::span<const std::byte> piece) {
    std::memcpy(&outcome.output.bytes()[offset], piece.data(), piece.size());
  });
  if (outcome.violation.empty() && !in_place_ && holds_prefill(outcome.output)) {
    run_once(prepared, second_prefill);
    outcome.violation = unwritten(outcome.output);
  }
  for (std::uint64_t run = 2; run <= repeat && outcome.violation.empty(); ++run) {
    run_once(prepared, run % 2 == 0 ? second_prefill : first_prefill);
    outcome.violation = difference(outcome.output, run);
  }
  if (outcome.violation.empty()) outcome.violation = input_damage();
  return outcome;
}

std::string Trial::input_damage() const {
  for (std::size_t i = in_place_ ? 1 : 0; i < data_.size(); ++i) {
    std::optional<std::size_t> changed;
    if (std::string damage = guarded_[i].inspect(compare_with(data_[i], changed)); !damage.empty()) return damage;
    if (changed)
      return fmt::format("changed its input \"{}\", first at {}", specs_[i].name,
                         spelled_index(data_[i].info().shape, *changed));
  }
  return "";
}

std::string Trial::unwritten(const HostTensor& first) const {
  const std::size_t size = size_of(first.info().dtype);
  std::size_t count = 0;
  std::size_t first_index = 0;
  std::string damage = guarded_output().inspect([&](std::size_t offset, std::span<const std::byte> piece) {
    if (std::memcmp(piece.data(), &first.bytes()[offset], piece.size()) == 0) return;
    for (std::size_t i = 0; i < piece.size(); i += size) {
      if (!all_bytes_are(&piece[i], size, second_prefill) ||
          !all_bytes_are(&first.bytes()[offset + i], size, first_prefill))
        continue;
      if (count++ == 0) first_index = (offset + i) / size;
    }
  });
  if (count == 0) return damage;
  return fmt::format("left {} of {} elements unwritten, first at {}", count, first.size(),
                     spelled_index(first.info().shape, first_index));
}

std::string Trial::difference(const HostTensor& first, std::uint64_t run) const {
  std::optional<std::size_t> index;
  const std::string damage = guarded_output().inspect(compare_with(first, index));
  return index ? fmt::format("run {} gave other bits than run 1, first at {}", run,
                             spelled_index(first.info().shape, *index))
               : damage;
}

}  // namespace opsweep
