#include "commands/blind_cases.h"

#include <fmt/core.h>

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

}  // namespace

void list_blind_cases(const SelectionOptions& options, const Settings& settings) {
  std::map<std::string, BlindCounts> by_operator;
  std::map<std::string, std::size_t> by_looser_finding;
  fmt::print("Cases that, with their probes, pass zeros, a lost term or the next lower precision:\n");
  for (Selection selection(options); const std::optional<SweepCase> one = selection.next();) {
    const std::string& op = one->operation.name;
    const std::vector<Arithmetic> arithmetics =
        settings.arithmetic ? std::vector{*settings.arithmetic} : usual_arithmetics(*one);
    const std::vector<BlindSpot> spots = blind_spots(*one, settings.seed, settings.tolerance, arithmetics);
    std::vector<std::string> always;
    for (const BlindSpot& spot : spots) {
      if (spot.under[0] == arithmetics[0]) {
        always.emplace_back(name_of(spot.slip));
        continue;
      }
      for (const Arithmetic& arithmetic : spot.under)
        ++by_looser_finding[fmt::format("{} under {} passes {}", op, to_string(arithmetic), name_of(spot.slip))];
    }
    BlindCounts& counts = by_operator[op];
    ++counts.cases;
    if (!spots.empty()) ++(always.empty() ? counts.if_looser : counts.always);
    if (!always.empty()) fmt::print("  {} passes {}\n", printable(one->name), join(always, ", "));
  }
  if (!by_looser_finding.empty()) fmt::print("And these, which --arithmetic lists:\n");
  for (const auto& [finding, count] : by_looser_finding)
    fmt::print("  {} in {} of {} cases\n", finding, count, by_operator[finding.substr(0, finding.find(' '))].cases);

  std::vector<Row> rows{{"operator", "cases", "sharp", "blind", "blind under a looser arithmetic"}};
  for (const auto& [op, counts] : by_operator) {
    rows.push_back({op, std::to_string(counts.cases), std::to_string(counts.cases - counts.always - counts.if_looser),
                    std::to_string(counts.always), std::to_string(counts.if_looser)});
  }
  fmt::print("\n{}\n", format_table(rows, 1));
}

}  // namespace opsweep
