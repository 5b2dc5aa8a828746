#include "harness/cases/dataset.h"

#include <map>
#include <set>

#include "support/json.h"
#include "support/text.h"

namespace opsweep {
namespace {

/// The words of "a, b" or of ["a", "b"].
std::vector<std::pair<std::string_view, Node>> words(const Node& node) {
  std::vector<std::pair<std::string_view, Node>> all;
  for (const Node& item : node.items()) {
    for (const std::string_view word : split(item.text(), ",")) all.emplace_back(word, item);
  }
  if (all.empty()) node.fail("the list is empty");
  return all;
}

class DatasetReader {
 public:
  DatasetReader(const Node& shared, const Node& root) {
    add_lists(shared);
    add_lists(root);
  }

  [[nodiscard]] Group group(const Node& node, const OperatorKeys& op) {
    Group group(op);
    std::vector<ValueList> lists = sweep(node.at("sweep"), op);
    if (const std::optional<Node> expect = node.find("expect")) {
      if (position_of("expect", lists) < lists.size()) expect->fail("the sweep has this key too");
      lists.push_back(values(*expect, op.key("expect")));
    }
    if (const std::optional<Node> zip = node.find("zip")) add_zips(*zip, lists, group);
    for (ValueList& list : lists) node.at("sweep").placing([&] { group.add_axis({std::move(list)}); });
    if (const std::optional<Node> modes = node.find("modes")) group.modes = read_modes(*modes);
    return group;
  }

  [[nodiscard]] std::vector<ValueList> sweep(const Node& node, const OperatorKeys& op) {
    std::vector<ValueList> lists;
    for (const auto& member : node.members()) {
      const ParamSpec& spec = *node.placing([&] { return &op.key(member.first); });
      if (position_of(spec.name, lists) < lists.size())
        node.fail(fmt::format("the key {} is repeated", in_quotes(spec.name)));
      lists.push_back(values(member.second, spec));
    }
    return lists;
  }

 private:
  static std::size_t position_of(const std::string& key, const std::vector<ValueList>& lists) {
    const auto found = std::ranges::find(lists, key, [](const ValueList& list) { return list.spec().name; });
    return static_cast<std::size_t>(found - lists.begin());
  }

  static std::vector<Mode> read_modes(const Node& node) {
    constexpr auto known = choice_names(Mode{});
    const std::vector<std::string> names(known.begin(), known.end());
    std::vector<Mode> modes;
    for (const auto& word : words(node)) {
      const std::string name = word.second.placing([&] { return match_name(word.first, names, "opsweep", "mode"); });
      modes.push_back(static_cast<Mode>(std::ranges::find(names, name) - names.begin()));
    }
    return modes;
  }

  /// Moves the lists that `zip` names into the group.
  static void add_zips(const Node& zip, std::vector<ValueList>& lists, Group& group) {
    for (const Node& keys : zip.items()) {
      std::vector<ValueList> together;
      for (const auto& word : words(keys)) {
        const std::size_t at = position_of(normal_name(word.first), lists);
        if (at == lists.size())
          keys.fail(fmt::format("{} is not in the sweep, or is zipped twice", in_quotes(word.first)));
        together.push_back(std::move(lists[at]));
        lists.erase(lists.begin() + static_cast<std::ptrdiff_t>(at));
      }
      if (together.size() < 2) keys.fail(R"(a zip needs two keys or more, as in "zip": [["qinfo", "beta"]])");
      keys.placing([&] { group.add_axis(std::move(together)); });
    }
  }

  void add_lists(const Node& root) {
    const std::optional<Node> lists = root.find("lists");
    if (!lists) return;
    std::set<std::string> own;
    for (const auto& member : lists->members()) {
      const std::string name = normal_name(member.first.substr(member.first.starts_with('@') ? 1 : 0));
      if (!own.insert(name).second) lists->fail(fmt::format("the key {} is repeated", in_quotes(name)));
      lists_.insert_or_assign(name, member.second);
    }
  }

  [[nodiscard]] ValueList values(const Node& node, const ParamSpec& spec, int depth = 0) {
    const Json& json = node.json();
    if (spec.kind >= ParamKind::shape && json.is_array() && json.size() > 1 &&
        std::all_of(json.begin(), json.end(), [](const Json& item) { return item.is_number(); })) {
      node.fail(fmt::format(R"({} is ambiguous: write "{}" for one value, or a list of lists for several)",
                            to_text(json).substr(0, 100), node.spelled(spec.kind).substr(0, 100)));
    }
    if (json.is_array() && json.empty()) node.fail("the list is empty");
    ValueList list(spec);
    for (std::size_t i = 0; i < node.item_count(); ++i) add_item(node.item(i), list, depth);
    return list;
  }

  void add_item(const Node& item, ValueList& list, int depth) {
    const std::string typed = item.spelled(list.spec().kind);
    const bool has_names = typed.find('@') != std::string::npos;
    for (const std::string_view word : has_names ? split(typed, ",") : std::vector<std::string_view>{typed}) {
      if (!word.starts_with('@')) {
        item.placing([&] { list.add(word); });
        continue;
      }
      if (depth == 8) item.fail("named lists refer to each other more than 8 deep, or in a circle");
      // Each is parsed once and shared, so lists of lists cost no more than their text.
      const Node& named = named_list(item, word.substr(1));
      std::shared_ptr<const ValueList>& parsed = parsed_[{&named, &list.spec()}];
      if (!parsed) parsed = std::make_shared<ValueList>(values(named, list.spec(), depth + 1));
      item.placing([&] { list.add_list(parsed); });
    }
  }

  [[nodiscard]] const Node& named_list(const Node& place, std::string_view typed) const {
    if (const auto found = lists_.find(normal_name(typed)); found != lists_.end()) return found->second;
    std::vector<std::string> names;
    names.reserve(lists_.size());
    for (const auto& list : lists_) names.push_back(list.first);
    return lists_.at(place.placing([&] { return match_name(typed, names, "the dataset", "list"); }));
  }

  std::map<std::string, Node> lists_;
  std::map<std::pair<const Node*, const ParamSpec*>, std::shared_ptr<const ValueList>> parsed_;
};

std::vector<const OperatorKeys*> operators_of(const Node& group) {
  std::vector<const OperatorKeys*> ops;
  for (const auto& word : words(group.at("op"))) {
    const OperatorKeys* op = word.second.placing([&] { return &operator_keys(word.first); });
    if (std::ranges::find(ops, op) == ops.end()) ops.push_back(op);
  }
  return ops;
}

}  // namespace

Dataset parse_dataset(std::string_view text, std::string_view shared_lists) {
  const Json shared = parse_json(shared_lists);
  const Json json = parse_json(text);
  const Node root(json);
  root.check_schema("opsweep-dataset");
  root.allow_keys({"schema", "$schema", "lists", "fallback", "groups"});
  DatasetReader reader(Node(shared, "the built-in lists"), root);

  Dataset dataset;
  std::vector<Node> sweeps;
  double total = 0;
  for (const Node& node : root.at("groups").items()) {
    node.allow_keys({"op", "modes", "expect", "sweep", "zip"});
    for (const OperatorKeys* op : operators_of(node)) {
      total += static_cast<double>(dataset.groups.emplace_back(reader.group(node, *op)).size());
      node.placing([&] { check_case_count(total); });
      sweeps.push_back(node.at("sweep"));
    }
  }
  // Only now that all is counted, since this takes time for each value.
  for (std::size_t i = 0; i < sweeps.size(); ++i) sweeps[i].placing([&] { dataset.groups[i].check(); });
  const std::optional<Node> fallback = root.find("fallback");
  if (fallback && !dataset.groups.empty()) dataset.fallback = reader.sweep(*fallback, dataset.groups.front().op());
  return dataset;
}

}  // namespace opsweep
