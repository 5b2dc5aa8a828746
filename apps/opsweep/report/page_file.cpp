#include "report/page_file.h"

#include <algorithm>
#include <utility>

#include "embedded_page.h"

namespace opsweep {

/// Inside a script element only "<" is special, and in JSON it occurs only in strings.
void PageData::add(const Json& element) {
  file_.write(std::exchange(separator_, ",\n"));
  const std::string text = to_text(element);
  std::string_view rest = text;
  for (std::size_t at = 0; (at = rest.find('<')) != std::string_view::npos; rest.remove_prefix(at + 1)) {
    file_.write(rest.substr(0, at));
    file_.write("\\u003c");
  }
  file_.write(rest);
}

void PageData::begin_list() {
  file_.write(std::exchange(separator_, ""));
  file_.write("[");
}

void PageData::end_list() {
  file_.write("]");
  separator_ = ",\n";
}

void write_page(const std::string& path, std::string_view template_name, const std::function<void(PageData&)>& fill) {
  const auto text_of = [](std::string_view name) {
    return std::ranges::find(embedded::page, name, &embedded::File::name)->text;
  };
  OutputFile file(path);
  std::string_view rest = text_of(template_name);
  for (std::size_t open = 0; (open = rest.find("{{")) != std::string_view::npos;) {
    const std::size_t close = rest.find("}}", open);
    const std::string_view name = rest.substr(open + 2, close - open - 2);
    file.write(rest.substr(0, open));
    if (name == "data") {
      PageData data(file);
      data.begin_list();
      fill(data);
      data.end_list();
    } else {
      file.write(text_of(name));
    }
    rest.remove_prefix(close + 2);
  }
  file.write(rest);
  file.commit();
}

}  // namespace opsweep
