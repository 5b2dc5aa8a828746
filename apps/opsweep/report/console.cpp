#include "report/console.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "report/arithmetic_notes.h"
#include "report/causes.h"
#include "report/summary.h"
#include "report/timing_text.h"
#include "support/text.h"

namespace opsweep {
namespace {

/// While a sweep runs. At its end, all failures are grouped by cause.
constexpr std::uint64_t failures_shown = 3;
constexpr std::size_t causes_shown = 20;

bool is_set(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0';
}

std::string timing_line(const Result& result, const Timing& timing) {
  return fmt::format("{:>9} {:>8.1f} GB/s {:>12} {:>12}  {}  [{}{}]{}\n", median_text(timing), timing.gb_per_s,
                     operations_text(result, timing), share_text(timing), printable(result.id),
                     printable(result.where()), printable(allowance_mark(result)),
                     timing.beats_limits ? "  (beats the device's limits)" : "");
}

std::string backend_totals(const Report& report) {
  std::string text;
  if (!report.results.has_timings()) return text;
  for (const BackendInfo& backend : report.context.backends) {
    double total_ns = 0;
    std::size_t cases = 0;
    for (const Result& result : report.results) {
      if (result.backend != backend.name || !result.timing) continue;
      total_ns += result.timing->median_ns;
      ++cases;
    }
    if (cases > 1)
      text +=
          fmt::format("{}: {} in total over {} timings\n", printable(backend.name), format_duration(total_ns), cases);
  }
  return text;
}

}  // namespace

std::string describe_failure(const Result& result) {
  std::string text = fmt::format("  {}\n", printable(result.reason));
  if (result.error) {
    for (const Mismatch& mismatch : result.error->first_mismatches) {
      std::vector<std::string> index;
      for (const std::int64_t position : mismatch.index) index.push_back(std::to_string(position));
      text += fmt::format("    [{}] got {:.9g}, expected {:.9g} +- {:.3g}\n", join(index, ", "), mismatch.got,
                          mismatch.expected, mismatch.bound);
    }
  }
  if (!result.meets.empty()) text += fmt::format("  {}\n", printable(describe_meets(result)));
  return text + fmt::format("  repro: {}\n", printable(result.repro));
}

std::string describe_causes(const Report& report) {
  const std::vector<Cause> causes = causes_of(report);
  std::string text;
  for (const Cause& cause : std::span(causes).first(std::min(causes.size(), causes_shown))) {
    text += fmt::format("{}\n  {}{}\n{}\n", printable(headline_of(cause)), cause.count > 1 ? "the smallest: " : "",
                        printable(cause.smallest.id), describe_failure(cause.smallest));
  }
  if (causes.size() > causes_shown) text += fmt::format("... and {} rarer causes\n\n", causes.size() - causes_shown);
  return text;
}

Console::Console(std::FILE* stream)
    : stream_(stream), terminal_(isatty(fileno(stream)) != 0), colour_(terminal_ && !is_set("NO_COLOR")) {}

void Console::print(std::string_view text) {
  // A sweep goes on, and writes its reports, though nobody reads this any more.
  const std::string line = fmt::format("{}{}", bar_shown_ ? "\r\x1b[K" : "", text);
  std::fwrite(line.data(), 1, line.size(), stream_);
  bar_shown_ = false;
  std::fflush(stream_);
}

std::string Console::coloured(std::string_view text, bool good) const {
  return colour_ ? fmt::format("\x1b[{}m{}\x1b[0m", good ? 32 : 31, text) : std::string(text);
}

void Console::start(const Context& context) {
  for (const BackendInfo& backend : context.backends) {
    const bool misleading = backend.emulated && context.action == "bench";
    note(fmt::format("{}: {}{}{}", backend.name, backend.device, backend.driver.empty() ? "" : ", " + backend.driver,
                     misleading ? " (emulated: its times say nothing about real hardware)" : ""));
  }
}

void Console::note(std::string_view text) { print(printable(text) + "\n"); }

void Console::show(const Result& result) {
  counts_.add(result);
  if (result.timing) print(timing_line(result, *result.timing));
  if (!is_failure(result.status) || counts_.failures() > failures_shown) return;
  std::string label(name_of(result.status));
  std::ranges::transform(label, label.begin(), [](unsigned char letter) { return std::toupper(letter); });
  print(fmt::format("{} {} [{}]\n{}", coloured(label, false), printable(result.id), printable(result.where()),
                    describe_failure(result)));
}

void Console::progress(double share) {
  const Clock::time_point now = Clock::now();
  if (now - last_progress_ < std::chrono::milliseconds(terminal_ ? 100 : 15000)) return;
  last_progress_ = now;
  const std::string state =
      fmt::format("{:3.0f}%  {} results, {} failed", 100 * share, counts_.total(), counts_.failures());
  if (!terminal_) {
    print(state + "\n");
    return;
  }
  constexpr double width = 30;
  print(fmt::format("[{:<30}] {}", std::string(static_cast<std::size_t>(share * width), '#'), state));
  bar_shown_ = true;
}

void Console::finish(const Report& report) {
  const Counts counts = report.counts();
  if (counts_.failures() > failures_shown)
    print(fmt::format("... and {} more failures; --json keeps them all\n", counts_.failures() - failures_shown));
  print("\n" + (counts.failures() > 1 ? describe_causes(report) : "") + format_table(summary_rows(report), 2) + "\n" +
        backend_totals(report));

  for (const std::string& remark : remarks(report)) note(remark);
  const double elapsed = std::chrono::duration<double, std::nano>(Clock::now() - started_).count();
  print(fmt::format("{} in {}{}\n", coloured(closing_line(report), counts.failures() == 0), format_duration(elapsed),
                    report.complete ? "" : "; stopped before the end"));
}

}  // namespace opsweep
