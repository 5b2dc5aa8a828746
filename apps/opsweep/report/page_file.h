// A web page with its data, styles and scripts inside, from a template in page/.
#pragma once

#include "io/files.h"
#include "support/json.h"

namespace opsweep {

/// A browser's time goes with the size of the page, so each of its lists stops here.
inline constexpr std::size_t most_rows_in_page = 100'000;

/// Writes the page's data, which is one JSON array, an element or a row at a time.
class PageData {
 public:
  explicit PageData(OutputFile& file) : file_(file) {}

  void add(const Json& element);
  /// Until `end_list`, elements go into an array of their own.
  void begin_list();
  void end_list();

 private:
  OutputFile& file_;
  const char* separator_ = "";
};

/// In the template, {{NAME}} stands for a file beside it, and {{data}} for what `fill` adds.
void write_page(const std::string& path, std::string_view template_name, const std::function<void(PageData&)>& fill);

}  // namespace opsweep
