#include "report/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "support/text.h"

namespace opsweep {

std::string format_table(const std::vector<Row>& rows, std::size_t text_columns) {
  std::vector<std::size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], printable(row[i]).size());
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      const std::string padding(widths[i] - cell.size(), ' ');
      line += (i < text_columns ? cell + padding : padding + cell) + "  ";
    }
    text.append(line, 0, line.find_last_not_of(' ') + 1).append("\n");
  }
  return text;
}

std::string format_duration(double nanoseconds) {
  constexpr std::array units{"ns", "us", "ms", "s"};
  std::size_t unit = 0;
  for (; nanoseconds >= 999.5 && unit + 1 < units.size(); ++unit) nanoseconds /= 1000;
  const int decimals = static_cast<int>(nanoseconds < 99.95) + static_cast<int>(nanoseconds < 9.995);
  return fmt::format("{:.{}f} {}", nanoseconds, decimals, units.at(unit));
}

}  // namespace opsweep
