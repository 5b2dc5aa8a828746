#include "select/builtin_datasets.h"

#include <algorithm>
#include <map>

#include "embedded_datasets.h"
#include "support/usage_error.h"

namespace opsweep {
namespace {

std::string_view embedded_text(const std::string& file) {
  const auto* found = std::ranges::find(embedded::datasets, file, &embedded::File::name);
  if (found == embedded::datasets.end()) throw UsageError("datasets/{} is missing from this build", file);
  return found->text;
}

Dataset parse_embedded(const std::string& file) {
  return at_place(file, [&] { return parse_dataset(embedded_text(file)); });
}

std::map<std::string, std::function<std::string()>>& registered_datasets() {
  static std::map<std::string, std::function<std::string()>> texts;
  return texts;
}

}  // namespace

void register_dataset(const std::string& op, std::function<std::string()> text) {
  registered_datasets()[op] = std::move(text);
}

Dataset parse_dataset(std::string_view text) { return parse_dataset(text, embedded_text("lists.json")); }

const Dataset& builtin_dataset(const OperatorKeys& op) {
  static std::map<std::string, Dataset> parsed;
  if (const auto found = parsed.find(op.name); found != parsed.end()) return found->second;
  if (const auto found = registered_datasets().find(op.name); found != registered_datasets().end())
    return parsed[op.name] = parse_dataset(found->second());
  static const Dataset benchmark_draws = parse_embedded("benchmark_draws.json");
  Dataset dataset = parse_embedded(op.name + ".json");
  std::ranges::copy_if(benchmark_draws.groups, std::back_inserter(dataset.groups),
                       [&](const Group& group) { return &group.op() == &op; });
  return parsed[op.name] = std::move(dataset);
}

}  // namespace opsweep
