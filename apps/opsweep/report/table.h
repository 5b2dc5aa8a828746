#pragma once

#include <string>
#include <vector>

namespace opsweep {

using Row = std::vector<std::string>;

/// Columns for a terminal. The first `text_columns` are flush left, the rest flush right.
std::string format_table(const std::vector<Row>& rows, std::size_t text_columns);

/// Three digits and a unit: 6.10 us.
std::string format_duration(double nanoseconds);

}  // namespace opsweep
