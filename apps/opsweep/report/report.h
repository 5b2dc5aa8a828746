// What a sweep found, as plain values. schemas/report.schema.json describes each field.
#pragma once

#include <opsweep/backend.h>

#include <map>

#include "report/result_fields.h"
#include "report/spooled.h"

namespace opsweep {

struct HostInfo {
  std::string name{};
  std::string system{};
  std::string arch{};
  std::string cpu{};
  std::uint64_t cores = 0;  ///< That the sweep could use.
  std::string governor{};
};

/// Counts from 1.
struct Shard {
  std::uint64_t index = 1;
  std::uint64_t count = 1;
};

/// What a vector folder says of the model that its cases came from.
struct Model {
  std::string name{};
  std::string file{};
  std::string runtime{};
  std::optional<double> covered{};  ///< The share of the runtime's time that the cases stand for.
  std::uint64_t left_out = 0;       ///< Nodes.
};

struct Context {
  std::string version{};
  std::string action{};  ///< run, bench, check or eval
  std::string command{};
  std::uint64_t seed = 0;
  std::string tolerance{};
  std::string arithmetic{};  ///< From --arithmetic. Empty if each result has its kernel's own.
  std::string date{};
  HostInfo host{};
  std::map<std::string, std::string> labels{};
  std::vector<BackendInfo> backends{};
  std::string selection{};  ///< Its flags, with a digest of any file that they name.
  Shard shard{};
  std::string variant{};
  std::uint64_t threads = 1;
  std::uint64_t repeat = 1;
  std::string tuning{};
  std::string cl_source{};
  std::map<std::string, std::string> build{};  ///< A digest of each file of code that ran.
  bool require_support = false;
  std::string cache{};  ///< This and max_time belong to `bench`.
  std::optional<double> max_time{};
  std::optional<Model> model{};

  /// Whether a result with this status fails the sweep.
  [[nodiscard]] bool fails(Status status) const {
    return is_failure(status) || (require_support && status == Status::unsupported);
  }
  /// Null if there is none.
  [[nodiscard]] const BackendInfo* backend(std::string_view name) const;
};

/// Whether validation refused the case, as its dataset expects. That is a pass, but no backend was reached.
bool is_rejection(const Result& result);

struct Counts {
  std::array<std::uint64_t, choice_names(Status{}).size()> by_status{};
  std::uint64_t rejections = 0;  ///< They are among the passes.

  void add(const Result& result);
  std::uint64_t operator[](Status status) const { return by_status.at(static_cast<std::size_t>(status)); }
  [[nodiscard]] std::uint64_t total() const;
  [[nodiscard]] std::uint64_t failures() const;
  /// The passes that a kernel earned.
  [[nodiscard]] std::uint64_t right() const { return (*this)[Status::pass] - rejections; }
};

/// By id, then by backend and variant, so that neither workers nor shards change the order. A million take little
/// memory.
class Results {
 public:
  /// Backends sort in the order in which they are first named, here or by a result.
  void name_backends(const std::vector<BackendInfo>& backends);
  void add(Result result);

  [[nodiscard]] const Counts& counts() const { return counts_; }
  [[nodiscard]] bool has_timings() const { return has_timings_; }
  [[nodiscard]] auto begin() const { return all_.begin(); }
  [[nodiscard]] auto end() const { return all_.end(); }

 private:
  const std::string& rank_of(const std::string& backend);

  Spooled<Result> all_;
  std::map<std::string, std::string> ranks_;
  Counts counts_;
  bool has_timings_ = false;
};

struct Report {
  bool complete = false;
  Context context{};
  std::uint64_t left_out = 0;
  Results results{};
  /// Set if the file's summary counts failures that are not among its results. It says so.
  std::string lost_failures{};

  [[nodiscard]] const Counts& counts() const { return results.counts(); }
};

}  // namespace opsweep
