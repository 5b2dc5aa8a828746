#include "report/junit.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <pugixml.hpp>
#include <set>
#include <sstream>

#include "io/files.h"
#include "report/console.h"
#include "report/support.h"
#include "support/text.h"

namespace opsweep {
namespace {

/// XML cannot hold control characters, U+FFFE or U+FFFF, even escaped.
std::string xml_text(std::string_view bytes) {
  std::string text = printable(valid_utf8(bytes));
  for (const std::string_view forbidden : {"\uFFFE", "\uFFFF"}) {
    for (std::size_t at = 0; (at = text.find(forbidden, at)) != std::string::npos;) text.replace(at, 3, "\uFFFD");
  }
  return text;
}

void set(pugi::xml_node node, const char* name, std::string_view value) {
  node.append_attribute(name) = xml_text(value).c_str();
}

std::string seconds(double nanoseconds) { return fmt::format("{:.6f}", nanoseconds * 1e-9); }

/// The element that says what became of a test; null for a pass.
const char* outcome_of(Status status, const Context& context) {
  if (status == Status::crash || status == Status::timeout) return "error";
  if (context.fails(status)) return "failure";
  return status == Status::pass ? nullptr : "skipped";
}

std::string suite_name(const Result& result) {
  return result.backend.empty() ? result.op : result.op + "." + result.backend;
}

std::string xml_of(pugi::xml_node node, unsigned depth) {
  std::ostringstream text;
  node.print(text, "  ", pugi::format_default, pugi::encoding_utf8, depth);
  return std::move(text).str();
}

void describe_test(pugi::xml_node test, const Result& result, const Context& context) {
  set(test, "classname", suite_name(result));
  // The backend's own choice stays out of the name, so that a test keeps its history.
  set(test, "name", context.variant == "all" ? fmt::format("{} [{}]", result.id, result.variant) : result.id);
  set(test, "time", seconds(result.duration_ns));
  if (const char* element = outcome_of(result.status, context)) {
    pugi::xml_node outcome = test.append_child(element);
    set(outcome, "message", result.known ? "known: " + result.known->reason : result.reason);
    if (!context.fails(result.status)) return;
    set(outcome, "type", name_of(result.status));
    outcome.text() = xml_text(describe_failure(result)).c_str();
  } else if (is_rejection(result)) {
    test.append_child("system-out").text() = "rejected as expected, before any backend";
  } else if (!result.tolerance.empty() || is_declared(result.arithmetic)) {
    const std::string tolerance = result.tolerance.empty() ? "" : " only the " + result.tolerance + " tolerance";
    const std::string arithmetic = is_declared(result.arithmetic) ? " under " + result.arithmetic : "";
    test.append_child("system-out").text() = xml_text("passed" + tolerance + arithmetic).c_str();
  } else if (result.known) {
    test.append_child("system-out").text() = xml_text("passes, but is listed as: " + result.known->reason).c_str();
  }
}

void add_properties(pugi::xml_node suite, const Context& context, const BackendInfo* backend, std::ptrdiff_t rejections,
                    const std::set<std::string>& arithmetics) {
  pugi::xml_node properties = suite.append_child("properties");
  const auto add = [&](const std::string& name, const std::string& value) {
    const pugi::xml_node property = properties.append_child("property");
    set(property, "name", name);
    set(property, "value", value);
  };
  if (backend != nullptr) {
    add("device", backend->device);
    add("driver", backend->driver);
  }
  if (rejections > 0) add("rejected", std::to_string(rejections));
  add("seed", std::to_string(context.seed));
  add("tolerance", context.tolerance);
  if (!arithmetics.empty()) add("arithmetic", join({arithmetics.begin(), arithmetics.end()}, "; "));
  for (const auto& [key, value] : context.labels) add("label." + key, value);
}

/// A result as XML, with what its suite must know of it.
struct Test {
  std::string xml, suite, backend, arithmetic;
  Status status = Status::pass;
  bool rejected = false;
  double nanoseconds = 0;
};

void fields(Test& t, auto& io) {
  for (std::string* text : {&t.xml, &t.suite, &t.backend, &t.arithmetic}) io.carry(*text);
  io.carry(t.status);
  io.carry(t.rejected);
  io.carry(t.nanoseconds);
}

struct Totals {
  std::uint64_t tests = 0;
  std::map<std::string_view, std::uint64_t> outcomes;
  double nanoseconds = 0;
  std::size_t bytes = 0;

  void add(const Test& test, const Context& context) {
    ++tests;
    nanoseconds += test.nanoseconds;
    bytes += test.xml.size();
    if (const char* element = outcome_of(test.status, context)) ++outcomes[element];
  }

  std::string file_start() {
    return fmt::format(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
        "<testsuites name=\"opsweep\" tests=\"{}\" failures=\"{}\" errors=\"{}\" time=\"{}\">\n",
        tests, outcomes["failure"], outcomes["error"], seconds(nanoseconds));
  }
};

constexpr std::string_view file_end = "</testsuites>\n";
/// GitLab takes 30 MB.
constexpr std::size_t most_part_bytes = 25'000'000;

/// The suites of a run of tests.
class Part {
 public:
  Totals totals;

  void add(const Test& test, const Context& context) {
    if (suites_.empty() || suites_.back().name != test.suite) suites_.push_back({test.suite, test.backend});
    Suite& suite = suites_.back();
    suite.tests += test.xml;
    suite.totals.add(test, context);
    suite.rejections += test.rejected ? 1 : 0;
    if (!test.arithmetic.empty()) suite.arithmetics.insert(test.arithmetic);
    totals.add(test, context);
  }

  void write_suites(OutputFile& file, const Context& context) {
    for (Suite& suite : suites_) {
      pugi::xml_document document;
      const pugi::xml_node head = document.append_child("testsuite");
      set(head, "name", suite.name);
      set(head, "tests", std::to_string(suite.totals.tests));
      set(head, "failures", std::to_string(suite.totals.outcomes["failure"]));
      set(head, "errors", std::to_string(suite.totals.outcomes["error"]));
      set(head, "skipped", std::to_string(suite.totals.outcomes["skipped"]));
      set(head, "time", seconds(suite.totals.nanoseconds));
      set(head, "timestamp", context.date.substr(0, context.date.find('Z')));
      set(head, "hostname", context.host.name);
      add_properties(head, context, context.backend(suite.backend), suite.rejections, suite.arithmetics);
      // The tests go before its last line, which closes it.
      const std::string xml = xml_of(head, 1);
      const std::size_t last_line = xml.rfind('\n', xml.size() - 2) + 1;
      file.write(xml.substr(0, last_line));
      file.write(suite.tests);
      file.write(xml.substr(last_line));
    }
  }

 private:
  struct Suite {
    std::string name, backend;
    std::string tests{};
    Totals totals{};
    std::ptrdiff_t rejections = 0;
    std::set<std::string> arithmetics{};
  };

  std::vector<Suite> suites_;
};

/// Calls `take` with the tests in parts of up to most_part_bytes. If there are several, the failures come first, so
/// that a job which reads only the first file still sees them.
void for_each_part(const Spooled<Test>& tests, bool several, const Context& context,
                   const std::function<void(Part&)>& take) {
  Part part;
  for (const bool failures : several ? std::vector{true, false} : std::vector{true}) {
    for (const Test& test : tests) {
      if (several && context.fails(test.status) != failures) continue;
      if (part.totals.bytes + test.xml.size() > most_part_bytes && part.totals.tests > 0) {
        take(part);
        part = {};
      }
      part.add(test, context);
    }
  }
  take(part);
}

std::string path_of_part(const std::filesystem::path& first, std::size_t number) {
  if (number == 1) return first;
  return std::filesystem::path(first).replace_extension(fmt::format(".part{}{}", number, first.extension().string()));
}

}  // namespace

void write_junit(const std::string& path, const Report& report) {
  const Context& context = report.context;
  Spooled<Test> tests;
  Totals totals;
  const auto add = [&](const Result& result) {
    pugi::xml_document document;
    describe_test(document.append_child("testcase"), result, context);
    Test test{xml_of(document.first_child(), 2),
              suite_name(result),
              result.backend,
              result.arithmetic,
              result.status,
              is_rejection(result),
              result.duration_ns};
    totals.add(test, context);
    tests.add(key_of(result.op, result.backend), std::move(test));
  };
  for (const Result& result : report.results) add(result);
  // A sweep that was cut short, or that ran no kernel, must not show as green.
  const Result whole_sweep{.id = "sweep",
                           .op = "opsweep",
                           .status = Status::crash,
                           .reason = report.complete ? lack_of_support(report) : "the sweep stopped before the end",
                           .repro = context.command};
  if (!whole_sweep.reason.empty()) add(whole_sweep);

  if (replaced_file(path).empty()) {  // A stream has no parts.
    OutputFile file(path);
    file.write(totals.file_start());
    for_each_part(tests, false, context, [&](Part& part) { part.write_suites(file, context); });
    file.write(file_end);
    file.commit();
    return;
  }
  std::size_t number = 0;
  for_each_part(tests, totals.bytes > most_part_bytes, context, [&](Part& part) {
    OutputFile file(path_of_part(path, ++number));
    file.write(part.totals.file_start());
    part.write_suites(file, context);
    file.write(file_end);
    file.commit();
  });
  // Parts that are left from a larger sweep would be read as this one's.
  while (std::remove(path_of_part(path, ++number).c_str()) == 0) {
  }
}

}  // namespace opsweep
