#pragma once

#include <functional>
#include <unordered_map>

#include "report/report.h"

namespace opsweep {

/// The results of finished cases, by their ids. Only their places are kept in memory.
class EarlierResults {
 public:
  void add(Result result);
  /// Removes those of a case, and gives them in the order in which they came.
  std::vector<Result> take(const std::string& id);
  void for_each_case(const std::function<void(const std::vector<Result>&)>& visit) const;
  [[nodiscard]] std::size_t cases() const { return latest_.size(); }

 private:
  /// Each record starts with the place of the one before it, of the same case.
  struct Place {
    std::uint64_t first = 0;
    std::uint64_t bytes = 0;
  };

  [[nodiscard]] std::vector<Result> chain_from(Place place) const;

  SpillFile records_;
  std::unordered_map<std::uint64_t, Place> latest_;  ///< By a hash of the id.
};

}  // namespace opsweep
