// The file of --known. schemas/known.schema.json describes it.
#pragma once

#include "harness/cases/condition.h"
#include "report/report.h"

namespace opsweep {

class KnownFailures {
 public:
  /// An empty list stands for any value.
  struct Entry {
    std::string place;
    std::string reason;
    std::vector<std::string> ops;
    std::vector<Condition> conditions;
    std::vector<Status> statuses;
    /// Patterns for fnmatch.
    std::vector<std::string> ids, backends, variants, devices, drivers;
    bool matched = false;
  };

  /// Throws UsageError.
  void add_file(const std::string& path);

  /// Turns a listed failure into `known`, and marks a listed pass.
  void apply(const Case& one, const BackendInfo& backend, Result& result);

  /// The places of the entries that no result has matched.
  [[nodiscard]] std::vector<std::string> unmatched() const;

 private:
  std::vector<Entry> entries_;
};

}  // namespace opsweep
