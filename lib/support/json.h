// Reading JSON that people wrote. Slow to compile: keep it out of headers. Every function throws UsageError.
#pragma once

#include <nlohmann/json.hpp>

#include "support/usage_error.h"
#include "support/value_text.h"

namespace opsweep {

using Json = nlohmann::ordered_json;

/// Takes comments and a byte-order mark. Refuses repeated keys and deep nesting.
Json parse_json(std::string_view text);

/// Strict JSON. Bytes that are not UTF-8 become U+FFFD.
std::string to_text(const Json& value, int indent = -1);

/// A JSON value that knows its place, for messages such as `groups[1].sweep: ...`.
class Node {
 public:
  explicit Node(const Json& value, std::string place = {}) : value_(&value), place_(std::move(place)) {}

  [[nodiscard]] const Json& json() const { return *value_; }
  [[nodiscard]] const std::string& place() const { return place_; }

  /// Checks the member "schema" against `name`/1.
  void check_schema(std::string_view name) const;
  /// Refuses any other key. Keys ignore letter case.
  void allow_keys(const std::vector<std::string>& keys) const;

  [[nodiscard]] std::optional<Node> find(std::string_view key) const;
  [[nodiscard]] Node at(std::string_view key) const;
  [[nodiscard]] std::vector<std::pair<std::string, Node>> members() const;
  /// The items of an array; anything else is a list of one.
  [[nodiscard]] std::vector<Node> items() const;
  /// The same one at a time, for arrays that may be long.
  [[nodiscard]] std::size_t item_count() const { return value_->is_array() ? value_->size() : 1; }
  [[nodiscard]] Node item(std::size_t index) const;

  [[nodiscard]] const std::string& text() const;
  /// One value as it would be typed on the command line: [8, 1000] gives 8x1000.
  [[nodiscard]] std::string spelled(ParamKind kind) const;
  [[nodiscard]] Value value(const ParamSpec& spec) const;

  [[noreturn]] void fail(std::string_view reason) const;

  /// Runs `step`, and gives this place to its UsageError.
  template <class Step>
  decltype(auto) placing(Step step) const {
    try {
      return step();
    } catch (const UsageError& error) {
      fail(error.what());
    }
  }

 private:
  void expect_object() const;

  const Json* value_;
  std::string place_;
};

/// A float32 in its shortest digits. Non-finite numbers become the strings "inf", "-inf" and "nan".
Json number_to_json(float value);
Json number_to_json(double value);

/// Tuples are arrays, and a quantization is {"scale", "offset"}.
Json params_to_json(const Params& params);

}  // namespace opsweep
