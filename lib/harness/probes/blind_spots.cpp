#include "harness/probes/blind_spots.h"

#include <algorithm>

#include "harness/probes/probe.h"
#include "harness/probes/probes.h"

namespace opsweep {
namespace {

/// A slip under one arithmetic that nothing has rejected yet, and the cases that may.
struct OpenQuestion {
  Slip slip;
  Arithmetic arithmetic;
  std::vector<Case> untried;
};

}  // namespace

std::vector<Arithmetic> usual_arithmetics(const Case& valid) {
  std::vector<Arithmetic> all = looser_arithmetics(valid.operation, valid.inputs, {});
  std::erase_if(all, [](const Arithmetic& one) { return one.special == Arithmetic::Special::ignored; });
  all.insert(all.begin(), {Arithmetic{}, Arithmetic{.special = Arithmetic::Special::ignored}});
  return all;
}

std::vector<BlindSpot> blind_spots(const Case& valid, std::uint64_t seed, Tolerance tolerance,
                                   const std::vector<Arithmetic>& arithmetics) {
  std::vector<OpenQuestion> open;
  for (const Arithmetic& arithmetic : arithmetics) {
    // Probes come first, since they are the likelier to settle it.
    std::vector<Case> cases = probes_of(valid, arithmetic);
    cases.push_back(valid);
    for (const Slip slip : {Slip::zeros, Slip::lost_term, Slip::lower_precision}) {
      if (can_happen(slip, valid)) open.push_back({slip, arithmetic, cases});
    }
  }

  // One set of inputs is held at a time, and asked every question that it may answer.
  const auto has_untried = [](const OpenQuestion& question) { return !question.untried.empty(); };
  for (auto next = open.begin(); next != open.end(); next = std::ranges::find_if(open, has_untried)) {
    const Probe probe(next->untried.front(), seed, 1);
    Slips slips(probe.one, probe.inputs);
    for (auto question = open.begin(); question != open.end();) {
      const bool applies =
          std::erase_if(question->untried, [&](const Case& one) { return one.id == probe.one.id; }) > 0;
      const bool settled = applies && slips.is_rejected(question->slip, {tolerance, 1, question->arithmetic});
      question = settled ? open.erase(question) : question + 1;
    }
  }

  std::vector<BlindSpot> spots;
  for (const OpenQuestion& question : open) {
    const auto known = std::ranges::find(spots, question.slip, &BlindSpot::slip);
    (known != spots.end() ? *known : spots.emplace_back(BlindSpot{question.slip, {}}))
        .under.push_back(question.arithmetic);
  }
  return spots;
}

}  // namespace opsweep
