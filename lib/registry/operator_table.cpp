#include "registry/operator_table.h"

#include <algorithm>
#include <deque>

#include "operator_list.h"

namespace opsweep {

#define OPSWEEP_DECLARE(name) \
  namespace ops {             \
  Definition name();          \
  }                           \
  namespace reference {       \
  void name(const Job&);      \
  }
OPSWEEP_OPERATORS(OPSWEEP_DECLARE)

namespace {

struct OperatorTable {
  OperatorTable() {
#define OPSWEEP_ADD(name) add({ops::name(), reference::name});
    OPSWEEP_OPERATORS(OPSWEEP_ADD)
  }

  void add(OperatorEntry entry) { infos.push_back(entries.emplace_back(std::move(entry)).definition.info); }

  std::deque<OperatorEntry> entries;
  std::vector<OperatorInfo> infos;
};

OperatorTable& operator_table() {
  static OperatorTable table;
  return table;
}

}  // namespace

const std::vector<OperatorInfo>& operators() { return operator_table().infos; }

const OperatorInfo& operator_info(std::string_view name) { return operator_entry(name).definition.info; }

const OperatorEntry& operator_entry(std::string_view name) {
  const OperatorTable& table = operator_table();
  const auto found = std::ranges::find(table.infos, name, &OperatorInfo::name);
  if (found != table.infos.end()) return table.entries[static_cast<std::size_t>(found - table.infos.begin())];
  throw InvalidArgument(fmt::format("there is no operator \"{}\" (there are: {})", name,
                                    comma_list(table.infos, [](const OperatorInfo& info) { return info.name; })));
}

void add_operator(OperatorEntry entry) {
  const std::string& name = entry.definition.info.name;
  require(std::ranges::count(operators(), name, &OperatorInfo::name) == 0, "there is an operator \"{}\" already", name);
  operator_table().add(std::move(entry));
}

}  // namespace opsweep
