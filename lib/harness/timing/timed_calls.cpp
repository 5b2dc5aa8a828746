#include "harness/timing/timed_calls.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "harness/timing/statistics.h"
#include "support/random.h"

namespace opsweep {
namespace {

using Part = GuardedTensor::Part;

/// All of a small output. Of a large one: its end, its start, and a window that moves from call to call.
std::vector<Part> watched_parts(std::size_t bytes, std::uint64_t call) {
  constexpr std::size_t window = 256U << 10U;
  constexpr std::size_t edge = 4096;
  if (bytes <= piece_bytes) return {Part{}};
  const std::size_t start = Random(0).below(call, bytes / window) * window;
  return {{bytes - edge}, {0, edge}, {start, start + window}};
}

}  // namespace

TimedCalls::TimedCalls(Runner& runner, const Case& valid, std::vector<PreparedKernel> kernels, std::vector<Call> sound,
                       Cache cache, Judge judge)
    : runner_(runner), kernels_(std::move(kernels)), sound_(std::move(sound)), cache_(cache), judge_(std::move(judge)) {
  while (tensors_.size() < kernels_.size())
    tensors_.emplace_back(runner, valid, true).set_up(*sound_[0].inputs, prefills[0]);
  if (sound_.size() == 1) return;
  for (const Call& call : sound_) {
    std::map<std::size_t, GuardedTensor>& originals = originals_.emplace_back();
    for (std::size_t i = 0; i < valid.inputs.size(); ++i) {
      if (valid.constant[i]) continue;
      originals
          .try_emplace(i, runner, valid.inputs[i], Placement{.for_timing = true, .strides = valid.strides[i]},
                       "a spare input")
          .first->second.write((*call.inputs)[i].bytes());
    }
  }
}

void TimedCalls::copy_inputs(std::size_t set) {
  const PlacedTensors& tensors = tensors_[setup_];
  if (originals_.empty()) {
    if (tensors.in_place()) tensors.input(0).write(sound_[0].inputs->front().bytes());
    return;
  }
  for (const auto& [index, original] : originals_[set])
    runner_.copy(original.place(), tensors.input(index).place(), original.extent());
}

void TimedCalls::queue_call(Watched& watched, bool inspect_whole) {
  const PlacedTensors& tensors = tensors_[setup_];
  const GuardedTensor& output = tensors.output();
  const std::vector<Part> parts = watched_parts(output.bytes(), watched.number);
  for (const Part& part : parts) {
    if (!tensors.in_place()) output.fill(prefills.at(watched.number / 2 % 2), part);
  }
  output.reserve_inspection();
  runner_.start_sample(kernels_[setup_], tensors.places(), cache_ == Cache::cold, watched.sample);
  const auto compare = [&watched](std::size_t offset, std::span<const std::byte> piece) {
    if (!first_difference(*watched.sound->output, offset, piece)) return;
    if (!watched.other_output) watched.other_output = std::make_shared<HostTensor>(watched.sound->output->copy());
    std::memcpy(&watched.other_output->bytes()[offset], piece.data(), piece.size());
  };
  for (const Part& part : inspect_whole ? std::vector{Part{}} : parts) output.inspect(compare, watched.damage, part);
  runner_.end_sample(watched.sample);
}

void TimedCalls::judge(const Watched& watched) const {
  if (!watched.other_output && watched.damage.empty()) return;
  judge_({.inputs = watched.sound->inputs,
          .output = watched.other_output ? watched.other_output : watched.sound->output,
          .circumstance = fmt::format("timed call {}", watched.number + 1),
          .violation = watched.damage});
}

std::vector<Controlled> TimedCalls::take(std::size_t count) {
  const std::size_t setup = samples_ / samples_a_turn % kernels_.size();
  // The first call after a pause, or on another kernel, finds its code and its own memory cold, and does not count.
  const bool lead_in = std::exchange(setup_, setup) != setup || count > 1;
  std::deque<Watched> calls;
  while (calls.size() < count + (lead_in ? 1 : 0)) {
    const std::size_t set = calls_ % sound_.size();
    copy_inputs(set);
    // To fetch a large output from a device would take a hundred times as long as the call.
    queue_call(calls.emplace_back(Watched{&sound_[set], calls_++}), runner_.info().memory == Memory::host);
  }
  runner_.wait();
  std::vector<Controlled> samples;
  for (const Watched& call : calls) {
    judge(call);
    if (!lead_in || &call != &calls.front()) samples.push_back(call.sample);
  }
  samples_ += count;
  return samples;
}

void TimedCalls::finish() {
  const std::size_t set = calls_ % sound_.size();
  Watched last{&sound_[set], calls_++};
  copy_inputs(set);
  queue_call(last, true);
  tensors_[setup_].check_inputs(*last.sound->inputs, last.damage);
  runner_.wait();
  judge(last);
}

TimedCalls::Watched TimedCalls::second_call(const HostTensor& before, const HostTensor& input) {
  std::array calls{Watched{sound_.data(), calls_++}, Watched{sound_.data(), calls_++}};
  for (std::size_t i = 0; i < calls.size(); ++i) {
    tensors_[setup_].input(0).write((i == 0 ? before : input).bytes());
    queue_call(calls.at(i), true);
  }
  runner_.wait();
  return calls[1];
}

std::optional<double> TimedCalls::gain_from_remembering() {
  // A sound kernel is cleared as soon as one call on new data is about as fast as the usual call on old data. Only
  // one that is slower in every round, by more than a small case's jitter, is not.
  constexpr std::size_t least_rounds = 3;
  constexpr std::size_t most_rounds = 16;
  constexpr double about_as_fast = 1.3;
  constexpr double jitter_ns = 200;
  if (sound_.size() == 1) return std::nullopt;
  copy_inputs(0);
  // Each round changes a little more of the input. Wholly new data would also be slower for a sound kernel whose
  // branches the processor has learnt.
  std::vector<HostTensor> inputs = copies_of(*sound_[0].inputs);
  const std::size_t element = size_of(inputs[0].info().dtype);
  const std::size_t elements = inputs[0].bytes().size() / element;
  const std::size_t step = std::max<std::size_t>(elements / 256, 1) * element;
  double on_new = HUGE_VAL;
  std::vector<double> on_old;
  for (std::size_t at = elements / 2 * element; on_old.size() < most_rounds; at += step) {
    if (at + step > inputs[0].bytes().size()) return std::nullopt;
    const HostTensor before = inputs[0].copy();
    std::memcpy(&inputs[0].bytes()[at], &sound_[1].inputs->front().bytes()[at], step);
    const Watched first_sight = second_call(before, inputs[0]);
    on_new = std::min(on_new, first_sight.sample.time);
    on_old.push_back(second_call(inputs[0], inputs[0]).sample.time);
    // A kernel that knows its input by a part of it has missed the change, and given the old output.
    if (!first_sight.other_output)
      judge_({&inputs, sound_[0].output, "a call on slightly changed data gave an earlier output"});
    if (on_old.size() >= least_rounds && on_new < about_as_fast * quartiles(on_old).median + jitter_ns)
      return std::nullopt;
  }
  return on_new / quartiles(on_old).median;
}

}  // namespace opsweep
