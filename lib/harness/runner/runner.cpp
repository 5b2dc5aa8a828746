#include "harness/runner/runner.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/arithmetic.h"
#include "harness/runner/spelled_case.h"

template <>
struct fmt::formatter<opsweep::Place> : formatter<std::string_view> {
  // Clang cannot link fmt::format_to against the fmt that Debian 12 builds with GCC.
  static auto format(const opsweep::Place& place, format_context& context) {
    const std::string text = fmt::format("[{},{}]", place.buffer, place.offset);
    return std::copy(text.begin(), text.end(), context.out());
  }
};

namespace opsweep {
namespace {

std::string listed(std::span<const Place> places) {
  std::string text;
  for (const Place& place : places) text += fmt::format("{}{}", text.empty() ? '[' : ',', place);
  return text + "]";
}

Json case_for_runner(const Case& valid, bool spell_out) { return spell_out ? spelled_case(valid) : Json(valid.id); }

[[noreturn]] void rethrow(RunnerError kind, const std::string& message) {
  switch (kind) {
    case RunnerError::unsupported: throw Unsupported(message);
    case RunnerError::not_offered: throw NotOffered(message);
    case RunnerError::out_of_memory: throw std::bad_alloc();
    case RunnerError::build: throw BuildError(message);
    case RunnerError::device_lost: throw DeviceLost(message);
    case RunnerError::other: break;
  }
  throw Error(message);
}

}  // namespace

struct Runner::Step {
  std::string text;
  std::function<void(const Json& answer)> on_answer{};
};

Runner::Runner(RunnerLink link) : link_(std::move(link)) {
  steps_.push_back({R"(["open"])", [&](const Json& answer) {
                      info_ = {.device = answer.at("device"),
                               .emulated = answer.at("emulated"),
                               .memory = answer.at("memory"),
                               .memory_bytes = answer.at("memory_bytes"),
                               .alignment = answer.at("alignment"),
                               .padding = answer.at("padding"),
                               .plugin = answer.at("plugin")};
                      spell_out_ = answer.contains("spell_out");
                    }});
  wait();
}

Runner::~Runner() = default;

Handle Runner::new_handle() {
  return {new std::uint64_t(++handles_), [this](const std::uint64_t* number) {
            steps_.push_back({fmt::format(R"(["release",{}])", *number)});
            delete number;
          }};
}

std::vector<std::string> Runner::variants(const Case& valid, const Arithmetic& allowed) {
  std::vector<std::string> names;
  steps_.push_back({to_text({"variants", case_for_runner(valid, spell_out_), to_string(allowed)}),
                    [&](const Json& answer) { answer.get_to(names); }});
  wait();
  return names;
}

PreparedKernel Runner::prepare(const Case& valid, const std::vector<HostTensor>& inputs, const KernelChoice& choice) {
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    if (!valid.constant[input]) continue;
    for (std::span<const std::byte> rest = inputs[input].bytes(); !rest.empty();) {
      const std::size_t bytes = std::min(rest.size(), piece_bytes);
      const std::size_t at = take_shared(bytes);
      std::memcpy(&link_.shared.bytes.at(at), rest.data(), bytes);
      steps_.push_back({fmt::format(R"(["constant",{},{},{}])", input, bytes, at)});
      rest = rest.subspan(bytes);
    }
  }
  PreparedKernel kernel{new_handle()};
  steps_.push_back({to_text({"prepare", *kernel.handle, case_for_runner(valid, spell_out_), choice.variant,
                             choice.group_size, choice.threads, to_string(choice.allowed)}),
                    [&](const Json& answer) {
                      kernel.variant = answer.at(0);
                      kernel.prepare_ns = answer.at(1);
                      kernel.declared = parse_arithmetic(answer.at(2).get<std::string>());
                    }});
  wait();
  return kernel;
}

std::vector<PreparedKernel> Runner::prepare_copies(std::size_t words) {
  std::vector<PreparedKernel> copies;
  for (bool exists = true; exists;) {
    const PreparedKernel copy{new_handle()};
    steps_.push_back(
        {to_text({"prepare_copy", *copy.handle, words, copies.size()}), [&](const Json& answer) { exists = answer; }});
    wait();
    if (exists) copies.push_back(copy);
  }
  return copies;
}

Handle Runner::allocate(std::size_t bytes, const std::string& name) {
  Handle buffer = new_handle();
  steps_.push_back({to_text({"allocate", *buffer, bytes, name})});
  return buffer;
}

void Runner::reserve(std::size_t bytes) {
  if (shared_used_ + bytes > link_.shared.bytes.size()) wait();
}

std::size_t Runner::take_shared(std::size_t bytes) {
  reserve(bytes);
  return std::exchange(shared_used_, round_up(shared_used_ + bytes, 64));
}

std::span<std::byte> Runner::write(Place to, std::size_t bytes) {
  const std::size_t at = take_shared(bytes);
  steps_.push_back({fmt::format(R"(["write",{},{},{}])", to, bytes, at)});
  return std::span(link_.shared.bytes).subspan(at, bytes);
}

void Runner::read(Place from, std::size_t bytes, Visit visit) {
  const std::size_t at = take_shared(bytes);
  steps_.push_back({fmt::format(R"(["read",{},{},{}])", from, bytes, at),
                    [visit = std::move(visit), piece = std::span(link_.shared.bytes).subspan(at, bytes)](const Json&) {
                      visit(piece);
                    }});
}

void Runner::copy(Place from, Place to, std::size_t bytes) {
  steps_.push_back({fmt::format(R"(["copy",{},{},{}])", from, to, bytes)});
}

void Runner::run(const PreparedKernel& kernel, std::span<const Place> tensors) {
  steps_.push_back({fmt::format(R"(["run",{},{}])", *kernel.handle, listed(tensors))});
}

void Runner::start_sample(const PreparedKernel& kernel, std::span<const Place> tensors, bool cold, Controlled& sample) {
  steps_.push_back(
      {fmt::format(R"(["sample",{},{},{}])", *kernel.handle, listed(tensors), cold), [&](const Json& answer) {
         sample = {.time = std::max(answer.at(1).get<double>(), 1.0), .control = answer.at(0)};
       }});
}

void Runner::end_sample(Controlled& sample) {
  steps_.push_back(
      {R"(["control"])", [&](const Json& answer) { sample.control = std::max(sample.control, answer.get<double>()); }});
}

void Runner::wait() {
  const std::vector<Step> steps = std::exchange(steps_, {});
  shared_used_ = 0;
  if (steps.empty()) return;
  std::string request;
  for (const Step& step : steps) request.append(request.empty() ? "[" : ",").append(step.text);
  const bool is_timed =
      std::ranges::any_of(steps, [](const Step& step) { return step.text.starts_with(R"(["sample")"); });
  Turn turn = link_.take_turn(is_timed ? Use::timed : Use::judged);
  const Json reply = Json::parse(link_.exchange(request + "]"));
  turn.reset();
  if (reply.contains("complaint") && complaint_.empty()) complaint_ = reply["complaint"];
  if (reply.contains("error")) rethrow(reply["error"].at(0), reply["error"].at(1));
  const Json& answers = reply.at("answers");
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (steps[i].on_answer) steps[i].on_answer(answers.at(i));
  }
}

void Runner::abandon() {
  std::erase_if(steps_, [](const Step& step) { return !step.text.starts_with(R"(["release")"); });
  shared_used_ = 0;
}

std::string Runner::take_complaint() { return std::exchange(complaint_, ""); }

}  // namespace opsweep
