// A whole file of known failures, applied to one wrong result.
#include "fuzzing.h"
#include "io/known_failures.h"

void opsweep::fuzz(std::string_view input) {
  KnownFailures known;
  known.add_file(as_file(input));
  static const Case one = parse_case_id("softmax/dtype=f32/shape=3x4");
  Result result{.id = one.id, .op = "softmax", .backend = "cpu", .status = Status::fail};
  known.apply(one, {.name = "cpu"}, result);
  demand(result.status == Status::fail || (result.known && !result.known->reason.empty()),
         "a failure is hidden only with a reason");
}
