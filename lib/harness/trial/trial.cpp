#include "harness/trial/trial.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "harness/verdict/tally.h"

namespace opsweep {
namespace {

bool all_bytes_are(std::span<const std::byte> bytes, std::byte value) {
  return std::ranges::all_of(bytes, [&](std::byte byte) { return byte == value; });
}

/// The elements that kept their prefill in the first call, and the other prefill in a later one on the same data.
struct Unwritten {
  std::size_t count = 0;
  std::size_t first_index = SIZE_MAX;

  void add(const HostTensor& first, std::size_t offset, std::span<const std::byte> later) {
    if (!first_difference(first, offset, later)) return;
    const std::size_t size = size_of(first.info().dtype);
    for (std::size_t i = 0; i < later.size(); i += size) {
      if (!all_bytes_are(later.subspan(i, size), prefills[1]) ||
          !all_bytes_are(first.bytes().subspan(offset + i, size), prefills[0]))
        continue;
      ++count;
      first_index = std::min(first_index, (offset + i) / size);
    }
  }
};

/// Names the two usual ways for a later call to go wrong. It shows only if that call fails.
void add_hint(Call& later, const Call& before, std::byte prefill) {
  if (all_bytes_are(later.output->bytes(), prefill)) {
    later.circumstance += " wrote nothing";
  } else if (later.output->same_bytes(*before.output)) {
    later.circumstance += " gave the output of the call before";
  }
}

}  // namespace

Trial::Trial(Runner& runner, const Case& valid, const std::vector<HostTensor>& inputs,
             const std::vector<HostTensor>& other, bool for_timing)
    : runner_(runner), inputs_(inputs), other_(other), output_(validate(valid.operation, valid.inputs)) {
  sets_.emplace_back(runner, valid, for_timing);
  if (!other.empty()) sets_.emplace_back(runner, valid, for_timing, PlacedTensors::Shifted::one);
}

void Trial::queue(const PreparedKernel& kernel, const PlacedTensors& tensors, std::byte prefill, Call& call,
                  const GuardedTensor::Visit& visit) const {
  tensors.set_up(*call.inputs, prefill);
  tensors.output().reserve_inspection();
  runner_.run(kernel, tensors.places());
  tensors.output().inspect(visit, call.violation, {});
  tensors.check_inputs(*call.inputs, call.violation);
}

GuardedTensor::Visit Trial::keep_output(Call& call) const {
  const auto output = std::make_shared<HostTensor>(output_);
  call.output = output;
  return [output](std::size_t offset, std::span<const std::byte> piece) {
    std::memcpy(&output->bytes()[offset], piece.data(), piece.size());
  };
}

Call Trial::run_once(const PreparedKernel& kernel) const {
  Call call{&inputs_};
  queue(kernel, sets_.front(), prefills[0], call, keep_output(call));
  runner_.wait();
  return call;
}

void Trial::queue_repeats(const PreparedKernel& kernel, std::uint64_t repeat, Call& first) const {
  for (std::uint64_t run = 2; run <= repeat && first.violation.empty(); ++run) {
    // The prefill stays, so that an unwritten element is reported as that.
    queue(kernel, sets_.front(), prefills[0], first, [&, run](std::size_t offset, std::span<const std::byte> piece) {
      const std::optional<std::size_t> index = first_difference(*first.output, offset, piece);
      if (index && first.violation.empty()) {
        first.violation =
            fmt::format("run {} gave other bits than run 1, first at {}", run, spelled_index(output_.shape, *index));
      }
    });
  }
}

std::vector<Call> Trial::run(const PreparedKernel& kernel, std::uint64_t repeat) const {
  Call first{&inputs_};
  Call new_data{.inputs = &other_, .circumstance = "a later call on new data"};
  Call moved{.inputs = &inputs_, .circumstance = "a later call at new addresses"};
  if (const std::string& name = sets_.back().only_misaligned(); !name.empty())
    moved.circumstance += fmt::format(" (only {} is misaligned)", name);
  Unwritten unwritten;
  queue(kernel, sets_.front(), prefills[0], first, keep_output(first));
  queue_repeats(kernel, repeat, first);
  if (other_.empty()) {
    queue(kernel, sets_.front(), prefills[1], first,
          [&](std::size_t offset, std::span<const std::byte> piece) { unwritten.add(*first.output, offset, piece); });
    runner_.wait();
  } else {
    queue(kernel, sets_.front(), prefills[0], new_data, keep_output(new_data));
    sets_.front().spoil_inputs();
    queue(kernel, sets_.back(), prefills[1], moved, keep_output(moved));
    runner_.wait();
    // A call that wrote nothing at all says nothing about the first.
    if (!all_bytes_are(moved.output->bytes(), prefills[1]) || all_bytes_are(first.output->bytes(), prefills[0]))
      unwritten.add(*first.output, 0, moved.output->bytes());
    add_hint(new_data, first, prefills[0]);
    add_hint(moved, new_data, prefills[1]);
  }
  if (unwritten.count > 0 && first.violation.empty()) {
    first.violation = fmt::format("left {} of {} elements unwritten, first at {}", unwritten.count,
                                  first.output->size(), spelled_index(output_.shape, unwritten.first_index));
  }
  return other_.empty() ? std::vector{first} : std::vector{first, new_data, moved};
}

}  // namespace opsweep
