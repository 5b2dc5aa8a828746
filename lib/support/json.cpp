#include "support/json.h"

#include <set>

#include "support/text.h"

namespace opsweep {
namespace {

/// A first pass for what the parser itself would let through, or overflow the stack on.
class Checker final : public nlohmann::json_sax<Json> {
 public:
  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(number_integer_t /*value*/) override { return count(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return count(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return count(); }
  bool string(string_t& /*value*/) override { return count(); }
  bool binary(binary_t& /*value*/) override { return count(); }
  bool start_object(std::size_t /*size*/) override { return enter(); }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& name) override {
    Level& object = levels_.back();
    object.key = name;
    if (!object.keys.insert(name).second) fail(fmt::format("the key {} is repeated", in_quotes(name)));
    // An object that keeps its order finds keys by search.
    if (object.keys.size() > 4096) fail("an object has more than 4096 keys, which is the limit");
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    const std::string_view message = error.what();
    const bool closes_early = message.find("unexpected '}'") != std::string_view::npos ||
                              message.find("unexpected ']'") != std::string_view::npos;
    throw UsageError("{}{}", printable(message.substr(message.find("] ") + 2, 300)),
                     closes_early ? " (JSON takes no comma after the last item)" : "");
  }

 private:
  /// An open object or array, and where in it the parser is.
  struct Level {
    std::set<std::string> keys;
    std::string key;
    std::size_t index = 0;
  };

  bool count() {
    if (!levels_.empty()) ++levels_.back().index;
    return true;
  }

  bool enter() {
    if (levels_.size() == 64) throw UsageError("the JSON is nested more than 64 deep, which is the limit");
    levels_.emplace_back();
    return true;
  }

  bool leave() {
    levels_.pop_back();
    return count();
  }

  [[noreturn]] void fail(std::string_view reason) const {
    std::string place;
    for (auto level = levels_.begin(); level + 1 != levels_.end(); ++level)
      place += level->keys.empty() ? fmt::format("[{}]", level->index) : (place.empty() ? "" : ".") + level->key;
    throw UsageError("{}{}{}", place, place.empty() ? "" : ": ", reason);
  }

  std::vector<Level> levels_;
};

struct ValueWriter {
  Json operator()(float value) const { return number_to_json(value); }
  Json operator()(const Quantization& qinfo) const {
    return {{"scale", number_to_json(qinfo.scale)}, {"offset", qinfo.offset}};
  }
  Json operator()(const auto& value) const { return value; }
  Json operator()(const std::vector<float>& items) const {
    Json array = Json::array();
    for (const float item : items) array.push_back(number_to_json(item));
    return array;
  }
};

}  // namespace

Json parse_json(std::string_view text) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    throw UsageError("the file is UTF-16; save it as UTF-8");
  Checker checker;
  Json::sax_parse(text, &checker, Json::input_format_t::json, /*strict=*/true, /*ignore_comments=*/true);
  return Json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
}

std::string to_text(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

void Node::fail(std::string_view reason) const {
  throw UsageError("{}{}{}", place_, place_.empty() ? "" : ": ", reason);
}

void Node::expect_object() const {
  if (!value_->is_object()) fail(fmt::format("expected an object, not {}", value_->type_name()));
}

void Node::check_schema(std::string_view name) const {
  const std::string wanted = fmt::format("{}/1", name);
  const std::optional<Node> schema = find("schema");
  if (!schema) fail(fmt::format(R"(the key "schema" is missing (write "schema": "{}"))", wanted));
  const std::string found = lower_case(trim(schema->text()));
  if (found == wanted) return;
  const std::string_view version = std::string_view(found).substr(found.find('/') + 1);
  if (found != fmt::format("{}/{}", name, version) || version.find_first_not_of("0123456789") != std::string::npos)
    fail(fmt::format("the schema is {}, but must be {}", in_quotes(found), wanted));
  fail(fmt::format("the format is {}, but this release reads {}; a newer opsweep is needed", in_quotes(found), wanted));
}

void Node::allow_keys(const std::vector<std::string>& keys) const {
  std::set<std::string> seen;
  for (const auto& member : members()) {
    const std::string key = placing([&] { return match_name(member.first, keys, "this object", "key"); });
    if (!seen.insert(key).second) fail(fmt::format("the key {} is repeated", in_quotes(key)));
  }
}

std::optional<Node> Node::find(std::string_view key) const {
  expect_object();
  for (auto member = value_->begin(); member != value_->end(); ++member) {
    if (member.key() != key && normal_name(member.key()) != key) continue;
    return Node(member.value(), fmt::format("{}{}{}", place_, place_.empty() ? "" : ".", key));
  }
  return std::nullopt;
}

Node Node::at(std::string_view key) const {
  std::optional<Node> member = find(key);
  if (!member) fail(fmt::format("the key \"{}\" is missing", key));
  return *member;
}

std::vector<std::pair<std::string, Node>> Node::members() const {
  expect_object();
  std::vector<std::pair<std::string, Node>> all;
  for (auto member = value_->begin(); member != value_->end(); ++member) {
    all.emplace_back(member.key(), Node(member.value(), fmt::format("{}{}{}", place_, place_.empty() ? "" : ".",
                                                                    printable(member.key()))));
  }
  return all;
}

Node Node::item(std::size_t index) const {
  return value_->is_array() ? Node(value_->at(index), fmt::format("{}[{}]", place_, index)) : *this;
}

std::vector<Node> Node::items() const {
  std::vector<Node> all;
  all.reserve(item_count());
  while (all.size() < item_count()) all.push_back(item(all.size()));
  return all;
}

const std::string& Node::text() const {
  if (!value_->is_string()) fail(fmt::format("expected a string, not {}", value_->type_name()));
  return value_->get_ref<const std::string&>();
}

std::string Node::spelled(ParamKind kind) const {
  if (value_->is_string()) return text();
  // Programs that write JSON often give 2 as 2.0.
  if (value_->is_number_float()) return number_to_json(value_->get<double>()).dump();
  if (value_->is_number() || value_->is_boolean()) return value_->dump();
  if (value_->is_object() && kind == ParamKind::quantization) {
    allow_keys({"scale", "offset"});
    return at("scale").spelled(ParamKind::real) + ":" + at("offset").spelled(ParamKind::integer);
  }
  if (!value_->is_array() || kind < ParamKind::shape)
    fail(fmt::format("expected one value, not {}", value_->type_name()));
  if (value_->empty() && kind == ParamKind::shape) return "scalar";
  std::string typed;
  const char* separator = kind == ParamKind::shape ? "x" : ":";
  for (std::size_t i = 0; i < item_count(); ++i)
    typed.append(i == 0 ? "" : separator).append(item(i).spelled(ParamKind::real));
  return typed;
}

Value Node::value(const ParamSpec& spec) const {
  const std::string typed = spelled(spec.kind);
  return placing([&] { return parse_value(typed, spec); });
}

Json number_to_json(float value) { return number_to_json(parse_number(fmt::format("{}", value))); }

Json number_to_json(double value) {
  if (std::isnan(value)) return "nan";
  if (std::isinf(value)) return value > 0 ? "inf" : "-inf";
  if (value == std::trunc(value) && std::abs(value) < 0x1p53) return static_cast<std::int64_t>(value);
  return value;
}

Json params_to_json(const Params& params) {
  Json object = Json::object();
  for (const Params::Entry& entry : params) object[entry.name] = std::visit(ValueWriter{}, entry.value);
  return object;
}

}  // namespace opsweep
