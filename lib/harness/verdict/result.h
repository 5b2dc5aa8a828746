// What became of one case on one backend, as plain values.
#pragma once

#include <opsweep/tensor_info.h>

#include <optional>

namespace opsweep {

enum class Status { pass, fail, crash, timeout, unsupported, known };

constexpr std::array<std::string_view, 6> choice_names(Status /*tag*/) {
  return {"pass", "fail", "crash", "timeout", "unsupported", "known"};
}

constexpr bool is_failure(Status status) {
  return status == Status::fail || status == Status::crash || status == Status::timeout;
}

/// In the output's storage: floats, or codes.
struct Mismatch {
  Shape index;
  double got = 0;
  double expected = 0;
  double bound = 0;
};

struct ErrorStats {
  double worst_ratio = 0;
  double max_abs = 0;
  double mean_signed = 0;
  std::uint64_t mismatches = 0;
  std::vector<Mismatch> first_mismatches{};
};

struct Timing {
  double median_ns = 0;
  double q1_ns = 0;
  double q3_ns = 0;
  std::uint64_t samples = 0;
  std::string clock{};
  std::string cache{};
  double prepare_ns = 0;
  std::uint64_t bytes = 0;
  std::uint64_t operations = 0;
  double gb_per_s = 0;
  std::optional<double> share_of_copy{};
  std::optional<double> min_ns{};
  std::optional<double> control_ns{};  ///< See collect_quiet_samples.
  bool beats_limits = false;           ///< Faster than the device can move its bytes.
  std::optional<double> share_of_peak{};

  static constexpr std::uint64_t enough_samples = 10;
  [[nodiscard]] bool has_few_samples() const { return samples < enough_samples; }
  /// Whether it is nearer to the limit of arithmetic than to that of memory.
  [[nodiscard]] bool is_compute_bound() const { return share_of_peak > share_of_copy.value_or(0); }
};

/// Whether an operator is made of multiply-adds, so that its operations a second mean something.
constexpr bool is_product(std::string_view op) { return op == "matmul" || op == "conv2d" || op == "attention"; }

/// What a list of known failures says of a result.
struct Known {
  std::string reason{};
  Status status = Status::pass;   ///< What the result is without the list.
  bool status_is_listed = false;  ///< The entry names that status, and does not just cover any failure.
};

/// Whether an arithmetic, as a report spells it, allows more than the default.
constexpr bool is_declared(std::string_view arithmetic) { return !arithmetic.empty() && arithmetic != "default"; }

/// Values of Result::meets beside an arithmetic: none would pass the output, or its inputs cannot tell.
inline constexpr std::string_view meets_none = "none";
inline constexpr std::string_view meets_unknown = "unknown";

/// One case on one variant of one backend.
struct Result {
  std::string id{};
  std::string op{};
  std::string backend{};
  std::string variant{};
  Status status = Status::pass;
  std::string params{};  ///< JSON text, so that a report of operators that this build lacks stays whole.
  std::optional<ErrorStats> error{};
  std::optional<Timing> timing{};
  std::string tolerance{};  ///< Set where a peer passed only under a looser one than the report's.
  std::string reason{};
  std::string repro{};
  double duration_ns = 0;
  std::optional<Known> known{};
  std::string arithmetic{};           ///< What it was judged under, as text. Empty if it was not judged.
  std::string bound{};                ///< Of a user's operator in Python: "estimated", or "given" by its reference.
  std::string meets{};                ///< Of a wrong output: the tightest arithmetic that would pass it.
  std::vector<std::string> probes{};  ///< The fills of the probes that it passed before it was timed.
  std::uint64_t threads = 0;          ///< Set where it failed with other threads than the report's.
  std::vector<std::string> after{};   ///< The cases that must run before it for the failure to recur.
  std::string files_stamp{};          ///< Changes when a file of its tensors does, or what its folder says of it.
  bool not_offered = false;  ///< Its plugin does not know the case. A sweep counts such a result, and leaves it out.

  /// The backend and the variant.
  [[nodiscard]] std::string where() const { return variant.empty() ? backend : backend + " " + variant; }
};

}  // namespace opsweep
