#include "report/comparison_text.h"

#include <algorithm>

#include "io/files.h"
#include "report/markdown.h"
#include "report/page_file.h"
#include "report/report_json.h"
#include "support/text.h"

namespace opsweep {
namespace {

constexpr auto kind_names = choice_names(ChangeKind{});

std::string title_of(std::size_t kind) {
  std::string title(kind_names.at(kind));
  std::ranges::replace(title, '_', ' ');
  return title;
}

std::string where(const Change& change) { return Result{.backend = change.backend, .variant = change.variant}.where(); }

std::string verdict_of(const Comparison& comparison) {
  std::vector<std::string> parts{fmt::format("{} compared", comparison.compared)};
  const auto add = [&](std::uint64_t count, std::string_view what) {
    if (count > 0) parts.push_back(fmt::format("{} {}", count, what));
  };
  for (std::size_t kind = 0; kind < kind_names.size(); ++kind) add(comparison.changes.at(kind).size(), title_of(kind));
  add(comparison.still_failing, "still failing");
  add(comparison.added, "added");
  return fmt::format("{}: {}", comparison.regressed() ? "regression" : "no regression", join(parts, ", "));
}

std::vector<std::string> notes_of(const Comparison& comparison) {
  std::vector<std::string> notes;
  for (const BackendSpeed& speed : comparison.speeds) {
    notes.push_back(fmt::format(
        "{}: {} -> {} in total ({:+.1f}%) over {} cases, and {:+.1f}% in their geometric mean; the noise of a case is "
        "about {:.0f}%",
        speed.backend, format_duration(speed.old_total_ns), format_duration(speed.new_total_ns),
        100 * (speed.new_total_ns / speed.old_total_ns - 1), speed.cases, 100 * (speed.ratio - 1), 100 * speed.noise));
    if (speed.unsure > 0)
      notes.back() += fmt::format(", which hides whether {} got slower (--new-repeat can tell)", speed.unsure);
  }
  for (const std::string& warning : comparison.warnings) notes.push_back("warning: " + warning);
  for (const std::string& error : comparison.errors) notes.push_back("error: " + error);
  return notes;
}

Json change_to_json(const Change& change, ChangeKind kind) {
  const auto status = [](std::optional<Status> one) { return one ? Json(name_of(*one)) : Json(); };
  Json json = {{"id", change.id},
               {"backend", change.backend},
               {"variant", change.variant},
               {"old_status", status(change.old_status)},
               {"new_status", status(change.new_status)},
               {"detail", change.detail}};
  if (!change.repro.empty()) json["repro"] = change.repro;
  if (!change.values) return json;
  const std::string unit = kind == ChangeKind::less_headroom ? "worst_ratio" : "ns";
  json["old_" + unit] = number_to_json(change.values->front());
  json["new_" + unit] = number_to_json(change.values->back());
  if (kind != ChangeKind::less_headroom) json["noise"] = number_to_json(change.noise);
  return json;
}

/// All but the changes.
Json head_of(const Comparison& comparison) {
  Json speeds = Json::array();
  for (const BackendSpeed& speed : comparison.speeds) {
    speeds.push_back({{"backend", speed.backend},
                      {"cases", speed.cases},
                      {"time_ratio", number_to_json(speed.ratio)},
                      {"noise", number_to_json(speed.noise)},
                      {"unsure", speed.unsure},
                      {"old_total_ns", number_to_json(speed.old_total_ns)},
                      {"new_total_ns", number_to_json(speed.new_total_ns)}});
  }
  return {{"schema", "opsweep-comparison/1"},
          {"regression", comparison.regressed()},
          {"old", context_to_json(comparison.old_context)},
          {"new", context_to_json(comparison.new_context)},
          {"errors", comparison.errors},
          {"warnings", comparison.warnings},
          {"compared", comparison.compared},
          {"added", comparison.added},
          {"still_failing", comparison.still_failing},
          {"speeds", speeds}};
}

}  // namespace

std::string comparison_text(const Comparison& comparison) {
  constexpr std::size_t most_shown = 20;
  std::string text;
  for (std::size_t kind = 0; kind < kind_names.size(); ++kind) {
    const Spooled<Change>& changes = comparison.changes.at(kind);
    if (changes.empty()) continue;
    text += fmt::format("{} ({}):\n", title_of(kind), changes.size());
    std::size_t shown = 0;
    for (const Change& change : changes) {
      if (shown++ == most_shown) break;
      text += fmt::format("  {} [{}]: {}\n", change.id, where(change), change.detail);
      if (!change.repro.empty()) text += fmt::format("    repro: {}\n", change.repro);
    }
    if (changes.size() > most_shown)
      text += fmt::format("  ... and {} more; --json keeps them all\n", changes.size() - most_shown);
    text += "\n";
  }
  for (const std::string& note : notes_of(comparison)) text += note + "\n";
  return printable(text + verdict_of(comparison) + "\n");
}

std::string comparison_markdown(const Comparison& comparison) {
  std::string text = fmt::format("## opsweep: {}\n\n", verdict_of(comparison));
  for (const std::string& note : notes_of(comparison)) text += fmt::format("- {}\n", markdown_code(note));
  for (std::size_t kind = 0; kind < kind_names.size(); ++kind) {
    const bool with_repro = static_cast<ChangeKind>(kind) == ChangeKind::new_failure;
    MarkdownTable table({with_repro ? "repro" : "case", "backend", "change"});
    for (const Change& change : comparison.changes.at(kind))
      table.add({with_repro ? change.repro : change.id, where(change), change.detail});
    std::string title = title_of(kind);
    title[0] = static_cast<char>(std::toupper(title[0]));
    text += table.section(title);
  }
  return text;
}

void write_comparison_json(const std::string& path, const Comparison& comparison) {
  const Json head = head_of(comparison);
  OutputFile file(path);
  const char* separator = "{\n";
  for (const auto& member : head.items())
    file.write(fmt::format("{}\"{}\": {}", std::exchange(separator, ",\n"), member.key(), to_text(member.value())));
  for (std::size_t kind = 0; kind < kind_names.size(); ++kind) {
    file.write(fmt::format(",\n\"{}\": [", kind_names.at(kind)));
    separator = "\n";
    for (const Change& change : comparison.changes.at(kind))
      file.write(std::exchange(separator, ",\n") + to_text(change_to_json(change, static_cast<ChangeKind>(kind))));
    file.write("]");
  }
  file.write("\n}\n");
  file.commit();
}

void write_comparison_html(const std::string& path, const Comparison& comparison) {
  Json head = head_of(comparison);
  for (std::size_t i = 0; i < comparison.speeds.size(); ++i)
    head["speeds"][i]["unchanged"] = comparison.speeds[i].unchanged;
  for (std::size_t kind = 0; kind < kind_names.size(); ++kind)
    head["kinds"].push_back({{"title", title_of(kind)}, {"count", comparison.changes.at(kind).size()}});
  write_page(path, "comparison.html", [&](PageData& data) {
    data.add(head);
    for (std::size_t kind = 0; kind < kind_names.size(); ++kind) {
      data.begin_list();
      std::size_t rows = 0;
      for (const Change& change : comparison.changes.at(kind)) {
        if (rows++ == most_rows_in_page / 10) break;
        data.add(change_to_json(change, static_cast<ChangeKind>(kind)));
      }
      data.end_list();
    }
  });
}

}  // namespace opsweep
