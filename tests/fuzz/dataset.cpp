// A whole dataset file, through the choice of its pairs and draws, to its first and last cases.
#include "harness/cases/dataset.h"

#include "fuzzing.h"

void opsweep::fuzz(std::string_view input) {
  for (Group& group : parse_dataset(input, R"({"schema": "opsweep-dataset/1", "groups": []})").groups) {
    if (group.size() > 100) continue;  // Choosing among more takes long.
    group.choose_cases(0);
    if (group.size() == 0) continue;
    try {
      for (const std::uint64_t index : {std::uint64_t{0}, group.size() - 1}) static_cast<void>(group.at(index));
    } catch (const UsageError&) {
      demand(false, "a group that was accepted is not refused in the middle of a sweep");
    }
  }
}
