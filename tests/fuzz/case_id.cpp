// A case id, through each operator's validation and, if the case is small, the making of its inputs.
#include "fuzzing.h"
#include "harness/cases/case.h"
#include "support/text.h"

void opsweep::fuzz(std::string_view input) {
  const Case one = parse_case_id(input);
  if (one.left_out()) return;
  demand(shell_word(one.id) == one.id, "an id is safe unquoted");
  try {
    const Case again = parse_case_id(one.id);
    demand(again.id == one.id && again.rejection.empty() == one.rejection.empty(), "an id rebuilds its case");
  } catch (const UsageError&) {
    demand(false, "an id can be read");
  }
  if (!one.rejection.empty()) return;
  static_cast<void>(workload(one.operation, one.inputs));
  if (one.bytes() <= 4096) make_inputs(one, 0);
}
