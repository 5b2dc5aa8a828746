// What follows --arithmetic.
#include "opsweep/arithmetic.h"

#include "fuzzing.h"
#include "opsweep/error.h"

void opsweep::fuzz(std::string_view input) {
  std::string text;
  try {
    text = to_string(parse_arithmetic(input));
  } catch (const InvalidArgument&) {
    return;
  }
  demand(to_string(parse_arithmetic(text)) == text, "an arithmetic reads back from its spelling");
}
