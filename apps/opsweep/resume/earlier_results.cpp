#include "resume/earlier_results.h"

#include <algorithm>

#include "support/text.h"

namespace opsweep {

void EarlierResults::add(Result result) {
  Place& latest = latest_[stable_hash(result.id)];
  const std::string record = packed(latest) + packed(std::move(result));
  latest = {records_.size(), record.size()};
  records_.append(record);
}

std::vector<Result> EarlierResults::chain_from(Place place) const {
  std::vector<Result> results;
  while (place.bytes > 0) {
    std::string record;
    records_.read(place.first, place.bytes, record);
    place = unpacked<Place>(record);
    results.push_back(unpacked<Result>(std::string_view(record).substr(sizeof place)));
  }
  std::ranges::reverse(results);
  return results;
}

std::vector<Result> EarlierResults::take(const std::string& id) {
  const auto found = latest_.extract(stable_hash(id));
  std::vector<Result> results = chain_from(found ? found.mapped() : Place{});
  // Another id with the same hash loses its results, and runs again.
  std::erase_if(results, [&](const Result& result) { return result.id != id; });
  return results;
}

void EarlierResults::for_each_case(const std::function<void(const std::vector<Result>&)>& visit) const {
  for (const auto& [hash, place] : latest_) {
    std::vector<Result> results = chain_from(place);
    std::erase_if(results, [id = results[0].id](const Result& result) { return result.id != id; });
    visit(results);
  }
}

}  // namespace opsweep
