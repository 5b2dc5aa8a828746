// The file of --known. schemas/known.schema.json describes it.
#pragma once

#include <set>
#include <unordered_map>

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
    std::vector<Status> statuses;  ///< If empty, any but `unsupported`.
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
  /// In the files' order, the entries whose ids could fit the case.
  [[nodiscard]] std::set<std::size_t> candidates(const Case& one) const;

  std::vector<Entry> entries_;
  /// Each entry under what its ids start with, up to a wildcard and in lower case.
  std::unordered_map<std::string, std::vector<std::size_t>> by_start_;
  std::set<std::size_t> start_lengths_;
};

}  // namespace opsweep
