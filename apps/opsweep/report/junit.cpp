#include "report/junit.h"

#include <fmt/core.h>

#include <algorithm>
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

void add_test(pugi::xml_node suite, const Result& result, const Context& context) {
  pugi::xml_node test = suite.append_child("testcase");
  set(test, "classname", suite.attribute("name").value());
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

struct Totals {
  std::uint64_t tests = 0;
  std::map<std::string_view, std::uint64_t> outcomes;
  double nanoseconds = 0;

  void add(const Result& result, const Context& context) {
    ++tests;
    nanoseconds += result.duration_ns;
    if (const char* element = outcome_of(result.status, context)) ++outcomes[element];
  }
};

void write_suite(OutputFile& file, const std::vector<const Result*>& results, const Context& context) {
  pugi::xml_document document;
  pugi::xml_node suite = document.append_child("testsuite");
  const Result& first = *results.front();
  set(suite, "name", first.backend.empty() ? first.op : first.op + "." + first.backend);
  std::set<std::string> arithmetics;
  for (const Result* result : results) {
    if (!result->arithmetic.empty()) arithmetics.insert(result->arithmetic);
  }
  add_properties(suite, context, context.backend(first.backend),
                 std::ranges::count_if(results, [](const Result* result) { return is_rejection(*result); }),
                 arithmetics);
  Totals totals;
  for (const Result* result : results) {
    add_test(suite, *result, context);
    totals.add(*result, context);
  }
  set(suite, "tests", std::to_string(totals.tests));
  set(suite, "failures", std::to_string(totals.outcomes["failure"]));
  set(suite, "errors", std::to_string(totals.outcomes["error"]));
  set(suite, "skipped", std::to_string(totals.outcomes["skipped"]));
  set(suite, "time", seconds(totals.nanoseconds));
  set(suite, "timestamp", context.date.substr(0, context.date.find('Z')));
  set(suite, "hostname", context.host.name);
  std::ostringstream text;
  suite.print(text, "  ", pugi::format_default, pugi::encoding_utf8, 1);
  file.write(text.view());
}

}  // namespace

void write_junit(const std::string& path, const Report& report) {
  std::map<std::pair<std::string, std::string>, std::vector<const Result*>> suites;
  Totals totals;
  const auto add = [&](const Result& result) {
    suites[{result.op, result.backend}].push_back(&result);
    totals.add(result, report.context);
  };
  for (const Result& result : report.results) add(result);
  // A sweep that was cut short, or that ran no kernel, must not show as green.
  const Result whole_sweep{.id = "sweep",
                           .op = "opsweep",
                           .status = Status::crash,
                           .reason = report.complete ? lack_of_support(report) : "the sweep stopped before the end",
                           .repro = report.context.command};
  if (!whole_sweep.reason.empty()) add(whole_sweep);

  OutputFile file(path);
  file.write(
      fmt::format("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<testsuites name=\"opsweep\" tests=\"{}\" failures=\"{}\" errors=\"{}\" time=\"{}\">\n",
                  totals.tests, totals.outcomes["failure"], totals.outcomes["error"], seconds(totals.nanoseconds)));
  for (const auto& suite : suites) write_suite(file, suite.second, report.context);
  file.write("</testsuites>\n");
  file.commit();
}

}  // namespace opsweep
