#include "commands/rerun_failed.h"

#include <algorithm>

#include "report/report_file.h"
#include "resume/journal.h"
#include "support/text.h"

namespace opsweep {

void select_failed(const std::string& report_path, const Invocation& invocation, SelectionOptions& selection,
                   BackendFlags& backends) {
  const auto refuse_stale = [&] {
    throw UsageError("{}; finish that with --resume, or delete the journal", stale_warning(report_path));
  };
  if (was_killed(report_path)) refuse_stale();
  Results not_passed;
  const Report report = read_report(report_path, [&](const Result& result) {
    if (result.status != Status::pass)
      not_passed.add({.id = result.id, .backend = result.backend, .status = result.status});
  });
  if (report.complete && has_journal(report_path)) refuse_stale();
  if (!report.lost_failures.empty()) throw UsageError("{}", report.lost_failures);
  const Context& context = report.context;
  std::set<std::string>& names = selection.only.emplace();
  std::set<std::string> failing;
  for (const Result& result : not_passed) {
    if (!context.fails(result.status)) continue;
    names.insert(result.id);
    failing.insert(result.backend);
  }

  if (names.empty() && !report.complete)
    throw UsageError("nothing has failed in {}, but it is unfinished; run its command again with --resume",
                     report_path);

  if (backends.names.empty()) {
    for (const BackendInfo& backend : context.backends) {
      if (failing.empty() || failing.contains(backend.name)) backends.names.push_back(backend.name);
    }
  }
  const auto lacks = [&](std::string_view flag) {
    return std::ranges::none_of(invocation.arguments,
                                [&](const std::string& word) { return lower_case(split(word, "=").front()) == flag; });
  };
  Settings& settings = backends.settings;
  if (lacks("--seed")) settings.seed = context.seed;
  if (lacks("--variant")) settings.variant = context.variant;
  if (lacks("--repeat")) settings.repeat = std::max<std::uint64_t>(context.repeat, 1);
  if (lacks("--threads"))
    settings.backend_options.threads = static_cast<int>(std::clamp<std::uint64_t>(context.threads, 1, 1024));
  if (settings.arithmetic_text().empty() && !context.arithmetic.empty()) backends.set_arithmetic(context.arithmetic);
  constexpr auto tolerances = choice_names(Tolerance{});
  if (const auto* found = std::ranges::find(tolerances, context.tolerance);
      lacks("--tolerance") && found != tolerances.end())
    settings.tolerance = static_cast<Tolerance>(found - tolerances.begin());
}

}  // namespace opsweep
