#include "harness/cases/dataset.h"

#include <map>
#include <set>
#include <tuple>
#include <utility>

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

std::uint64_t read_count(const Node& node, std::uint64_t most) {
  const std::string text = node.spelled(ParamKind::integer);
  const std::int64_t count = node.placing([&] { return parse_integer(text); });
  if (count < 1 || std::cmp_greater(count, most))
    node.fail(fmt::format("{} is out of range (use 1 to {})", count, most));
  return static_cast<std::uint64_t>(count);
}

Form read_form(const Node& group) {
  constexpr std::uint64_t max_draws = 100'000;
  Form form;
  const std::optional<Node> cover = group.find("cover");
  if (cover) {
    const std::string& text = cover->text();
    if (cover->placing([&] { return match_name(text, {"all", "pairs"}, "cover", "value"); }) == "pairs")
      form.kind = Form::Kind::pairs;
  }
  if (const std::optional<Node> draw = group.find("draw")) {
    if (cover) group.fail("give cover or draw, not both");
    form = {.kind = Form::Kind::draws, .draws = read_count(*draw, max_draws)};
  }
  for (const auto& [key, limit] : {std::pair{"min_bytes", &form.min_bytes},
                                   {"max_bytes", &form.max_bytes},
                                   {"max_operations", &form.max_operations}}) {
    const std::optional<Node> given = group.find(key);
    if (!given) continue;
    if (form.kind == Form::Kind::product) given->fail(R"(this goes with "cover": "pairs" or with "draw")");
    *limit = read_count(*given, INT64_MAX);
  }
  return form;
}

std::vector<std::string> read_reasons(const Node& node, std::uint64_t cases) {
  if (node.item_count() != 1 && node.item_count() != cases)
    node.fail(fmt::format("there are {} reasons for {} cases; give one, or one for each", node.item_count(), cases));
  std::vector<std::string> reasons;
  for (const Node& item : node.items()) {
    if (reasons.emplace_back(trim(item.text())).empty()) item.fail("the reason is empty, so any rejection would do");
  }
  return reasons;
}

class DatasetReader {
 public:
  DatasetReader(const Node& shared, const Node& root) {
    add_lists(shared);
    add_lists(root);
  }

  [[nodiscard]] Group group(const Node& node, const OperatorKeys& op) {
    const Form form = read_form(node);
    Group group(op, form);
    group.place = node.place();
    use_ = form.kind == Form::Kind::draws ? ValueList::Use::draws : ValueList::Use::dataset;
    std::vector<ValueList> lists = sweep(node.at("sweep"), op);
    if (const std::optional<Node> sizes = node.find("sizes")) add_sizes(*sizes, lists, group);
    if (const std::optional<Node> expect = node.find("expect")) {
      if (position_of("expect", lists) < lists.size()) expect->fail("the sweep has this key too");
      lists.push_back(values(*expect, op.key("expect")));
    }
    const bool rejected = position_of("expect", lists) < lists.size();
    if (rejected && form.kind != Form::Kind::product) node.fail("pairs and draws are valid cases; leave expect out");
    if (const std::optional<Node> zip = node.find("zip")) add_zips(*zip, lists, group);
    for (ValueList& list : lists) node.at("sweep").placing([&] { group.add_axis({std::move(list)}); });
    if (const std::optional<Node> modes = node.find("modes")) group.modes = read_modes(*modes);
    if (const std::optional<Node> reason = node.find("reason")) {
      if (!rejected) reason->fail(R"(this goes with "expect": "rejected")");
      group.reasons = read_reasons(*reason, group.size());
    }
    use_ = ValueList::Use::flag;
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

  void add_sizes(const Node& node, std::vector<ValueList>& lists, Group& group) {
    for (const auto& member : node.members()) {
      const ParamSpec& spec = group.add_size(member.first);
      const std::string_view name = std::string_view(spec.name).substr(1, spec.name.size() - 2);
      if (name.empty() || name.find_first_of("{}*+,.") != std::string_view::npos || read_all<std::int64_t>(name))
        node.fail(fmt::format("{} cannot name a size (use a word, such as rows)", in_quotes(member.first)));
      if (position_of(spec.name, lists) < lists.size())
        node.fail(fmt::format("the key {} is repeated", in_quotes(name)));
      if (lists.emplace_back(values(member.second, spec)).has_sizes())
        member.second.fail("one size cannot be made of others; write the sum or product where it is used");
    }
  }

  /// Moves the lists that `zip` names into the group.
  static void add_zips(const Node& zip, std::vector<ValueList>& lists, Group& group) {
    for (const Node& keys : zip.items()) {
      std::vector<ValueList> together;
      for (const auto& word : words(keys)) {
        std::size_t at = position_of(normal_name(word.first), lists);
        if (at == lists.size()) at = position_of(size_key(word.first), lists);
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
    ValueList list(spec, use_);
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
      std::shared_ptr<const ValueList>& parsed = parsed_[{&named, &list.spec(), use_}];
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
  std::map<std::tuple<const Node*, const ParamSpec*, ValueList::Use>, std::shared_ptr<const ValueList>> parsed_;
  ValueList::Use use_ = ValueList::Use::flag;  ///< Of the group that is being read.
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
  root.allow_keys({"schema", "$schema", "lists", "fallback", "fallback_in_step", "groups"});
  DatasetReader reader(Node(shared, "the built-in lists"), root);

  Dataset dataset;
  std::vector<Node> sweeps;
  double total = 0;
  for (const Node& node : root.at("groups").items()) {
    node.allow_keys({"op", "modes", "expect", "reason", "sweep", "sizes", "zip", "cover", "draw", "min_bytes",
                     "max_bytes", "max_operations"});
    for (const OperatorKeys* op : operators_of(node)) {
      total += static_cast<double>(dataset.groups.emplace_back(reader.group(node, *op)).size());
      node.placing([&] { check_case_count(total); });
      sweeps.push_back(node.at("sweep"));
    }
  }
  // Only now that all is counted, since this takes time for each value.
  for (std::size_t i = 0; i < sweeps.size(); ++i) sweeps[i].placing([&] { dataset.groups[i].check(); });
  for (const auto& [key, lists] :
       {std::pair{"fallback", &dataset.fallback}, {"fallback_in_step", &dataset.fallback_in_step}}) {
    const std::optional<Node> given = root.find(key);
    if (given && !dataset.groups.empty()) *lists = reader.sweep(*given, dataset.groups.front().op());
  }
  return dataset;
}

}  // namespace opsweep
