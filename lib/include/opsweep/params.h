// Parameters by name, for programs that handle operators they were not written for.
#pragma once

#include <opsweep/export.h>
#include <opsweep/tensor_info.h>

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace opsweep {

/// A choice is held as its name; a shape and a tuple of integers are both a Shape.
using Value = std::variant<bool, std::int64_t, float, std::string, Shape, std::vector<float>, Quantization>;

enum class ParamKind { boolean, integer, real, choice, shape, integers, reals, quantization };

struct ParamSpec {
  std::string name{};
  ParamKind kind = ParamKind::integer;
  std::string help{};
  std::optional<Value> default_value{};  ///< Empty if it is required, or depends on the rest.
  std::vector<std::string> choices{};
  std::size_t length = 0;  ///< Of a tuple; 0 allows any.
};

/// The one spelling of a value: true, -1, 0.5, relu, 8x1000, 7:7, 0.5:-10.
OPSWEEP_API std::string to_string(const Value& value, ParamKind kind);

/// Named values, in the order they were first set.
class OPSWEEP_API Params {
 public:
  struct Entry {
    std::string name;
    Value value;
    bool operator==(const Entry&) const = default;
  };

  Params() = default;
  Params(std::initializer_list<Entry> entries);

  [[nodiscard]] const Value* find(std::string_view name) const;
  [[nodiscard]] bool has(std::string_view name) const { return find(name) != nullptr; }
  void set(std::string_view name, Value value);
  void erase(std::string_view name);

  /// Throws InvalidArgument if the value is missing or of another kind.
  template <class T>
  [[nodiscard]] const T& get(std::string_view name) const {
    const T* value = std::get_if<T>(find(name));
    if (value == nullptr) throw_unreadable(name);
    return *value;
  }

  template <class T>
  [[nodiscard]] T get_or(std::string_view name, const T& otherwise) const {
    return has(name) ? get<T>(name) : otherwise;
  }

  [[nodiscard]] auto begin() const { return entries_.begin(); }
  [[nodiscard]] auto end() const { return entries_.end(); }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  bool operator==(const Params&) const = default;

 private:
  [[noreturn]] void throw_unreadable(std::string_view name) const;
  std::vector<Entry> entries_;
};

}  // namespace opsweep
