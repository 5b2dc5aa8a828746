#include "report/known_file.h"

#include <algorithm>

#include "harness/cases/dataset.h"
#include "io/files.h"
#include "report/causes.h"
#include "support/json.h"
#include "support/usage_error.h"

namespace opsweep {
namespace {

/// A comma would part the name in two.
std::string as_pattern(std::string name) {
  std::ranges::replace(name, ',', '?');
  return name;
}

/// The ids of the results that fail, by the text of their entry.
Spooled<std::string> ids_by_entry(const Report& report) {
  std::map<std::string, std::string> headlines;
  for (const Cause& cause : causes_of(report)) headlines[cause_key(cause.smallest)] = headline_of(cause);
  Spooled<std::string> ids;
  for (const Result& result : report.results) {
    const bool was_known = result.known && result.status == Status::known;
    if (!was_known && !report.context.fails(result.status)) continue;
    Json entry = {{"reason", was_known                   ? result.known->reason
                             : is_failure(result.status) ? headlines[cause_key(result)]
                                                         : result.op + " is unsupported"},
                  {"backend", as_pattern(result.backend)},
                  {"status", name_of(was_known ? result.known->status : result.status)}};
    if (report.context.variant == "all" && !result.variant.empty()) entry["variant"] = as_pattern(result.variant);
    ids.add(to_text(entry), as_pattern(result.id));
  }
  return ids;
}

}  // namespace

void write_known_failures(const std::string& path, const Report& report) {
  const Spooled<std::string> ids = ids_by_entry(report);
  std::string text = "{\n\"schema\": \"opsweep-known/1\",\n\"failures\": [";
  std::string entry;
  for (auto id = ids.begin(); id != ids.end(); ++id) {
    if (id.key() == entry) {
      text += ",";
    } else {
      text += entry.empty() ? "\n" : "\n]},\n";
      entry = id.key();
      text += entry.substr(0, entry.size() - 1) + R"(,"id":[)";
    }
    text += "\n  " + to_text(*id);
    if (text.size() > max_dataset_bytes - 100) {
      throw UsageError(
          R"({} would be over {} MiB, which --known does not read; list so many failures by "op" and "where")", path,
          max_dataset_bytes >> 20U);
    }
  }
  write_file(path, text + (entry.empty() ? "" : "\n]}") + "\n]\n}\n");
}

}  // namespace opsweep
