#include "commands/blind_cases.h"

#include "harness/probes/blind_spots.h"
#include "report/table.h"
#include "support/text.h"

namespace opsweep {
namespace {

struct BlindCounts {
  std::size_t cases = 0;
  std::size_t always = 0;  ///< Blind under the first arithmetic, which is the tightest.
  std::size_t if_looser = 0;
};

std::string describe_spot(const BlindSpot& spot, std::size_t arithmetics) {
  std::vector<std::string> names;
  for (const Arithmetic& arithmetic : spot.under) names.push_back(to_string(arithmetic));
  return fmt::format("    passes {}{}\n", name_of(spot.slip),
                     names.size() == arithmetics ? "" : " under " + join(names, "; "));
}

}  // namespace

void list_blind_cases(std::string_view title, const SelectionOptions& options, const Settings& settings) {
  std::map<std::string, BlindCounts> by_operator;
  fmt::print("{}: cases that, with their probes, pass zeros, a lost term or the next lower precision\n", title);
  for (Selection selection(options); const std::optional<SweepCase> one = selection.next();) {
    const std::vector<Arithmetic> arithmetics =
        settings.arithmetic ? std::vector{*settings.arithmetic} : usual_arithmetics(*one);
    const std::vector<BlindSpot> spots = blind_spots(*one, settings.seed, settings.tolerance, arithmetics);
    BlindCounts& counts = by_operator[one->operation.name];
    ++counts.cases;
    if (spots.empty()) continue;
    const bool always =
        std::ranges::any_of(spots, [&](const BlindSpot& spot) { return spot.under[0] == arithmetics[0]; });
    ++(always ? counts.always : counts.if_looser);
    fmt::print("  {}\n", printable(one->name));
    for (const BlindSpot& spot : spots) fmt::print("{}", describe_spot(spot, arithmetics.size()));
  }

  std::vector<Row> rows{{"operator", "cases", "sharp", "blind", "blind under a looser arithmetic"}};
  for (const auto& [op, counts] : by_operator) {
    rows.push_back({op, std::to_string(counts.cases), std::to_string(counts.cases - counts.always - counts.if_looser),
                    std::to_string(counts.always), std::to_string(counts.if_looser)});
  }
  fmt::print("\n{}\n", format_table(rows, 1));
}

}  // namespace opsweep
