// The first byte picks a kind of parameter, and the rest is what follows its flag.
#include "fuzzing.h"
#include "harness/cases/value_list.h"

void opsweep::fuzz(std::string_view input) {
  if (input.empty()) return;
  const ParamSpec spec{.name = "dtype",
                       .kind = static_cast<ParamKind>(static_cast<unsigned char>(input[0]) % 8),
                       .choices = {"f32", "f16", "qasymm8"}};
  ValueList list(spec);
  list.add(input.substr(1));
  demand(list.size() > 0 && list.size() <= max_cases, "a list is within the limit");
  try {
    for (const std::uint64_t index : {std::uint64_t{0}, list.size() / 2, list.size() - 1}) {
      const Value value = list.at(index);
      const std::string text = to_string(value, spec.kind);
      if (text.find("nan") != std::string::npos) continue;  // It equals nothing.
      demand(parse_value(text, spec) == value, "a value reads back from its spelling");
      demand(list.contains(value), "a list contains its values");
    }
  } catch (const UsageError&) {
    demand(false, "a list that was accepted is not refused in the middle of a sweep");
  }
}
