// Turns an operator's struct into Params and back. The struct lists its fields in `describe`:
//
//   void describe(auto& table) { table("axis", axis, "The axis that a line runs along"); }
//
// Namespace `detail` is no part of the stable API.
#pragma once

#include <opsweep/params.h>

#include <span>
#include <type_traits>

namespace opsweep {
namespace detail {

OPSWEEP_API std::size_t choice_index(const Params& params, std::string_view name,
                                     std::span<const std::string_view> choices);
OPSWEEP_API int narrow(std::string_view name, std::int64_t value);
OPSWEEP_API void check_length(std::string_view name, std::size_t length, std::size_t wanted);

/// For each type of field: its kind, and how it converts to and from a Value.
template <class T>
struct Field;

template <class T, ParamKind Kind>
struct PlainField {
  static ParamSpec spec() { return {.kind = Kind}; }
  static Value write(const T& field) { return field; }
  static T read(const Params& params, std::string_view name) { return params.get<T>(name); }
};

template <>
struct Field<bool> : PlainField<bool, ParamKind::boolean> {};
template <>
struct Field<float> : PlainField<float, ParamKind::real> {};
template <>
struct Field<Shape> : PlainField<Shape, ParamKind::shape> {};
template <>
struct Field<Quantization> : PlainField<Quantization, ParamKind::quantization> {};

template <>
struct Field<int> : PlainField<std::int64_t, ParamKind::integer> {
  static int read(const Params& params, std::string_view name) { return narrow(name, params.get<std::int64_t>(name)); }
};

template <class Choice>
  requires std::is_enum_v<Choice>
struct Field<Choice> {
  static constexpr auto names = choice_names(Choice{});
  static ParamSpec spec() {
    return {.kind = ParamKind::choice, .choices = std::vector<std::string>(names.begin(), names.end())};
  }
  static Value write(Choice field) { return std::string(name_of(field)); }
  static Choice read(const Params& params, std::string_view name) {
    return static_cast<Choice>(choice_index(params, name, names));
  }
};

template <>
struct Field<std::vector<int>> {
  static ParamSpec spec() { return {.kind = ParamKind::integers}; }
  static Value write(const std::vector<int>& field) { return Shape(field.begin(), field.end()); }
  static std::vector<int> read(const Params& params, std::string_view name) {
    std::vector<int> field;
    for (const std::int64_t item : params.get<Shape>(name)) field.push_back(narrow(name, item));
    return field;
  }
};

template <class Item, std::size_t N>
struct Field<std::array<Item, N>> {
  static constexpr bool real = std::is_same_v<Item, float>;
  using Stored = std::conditional_t<real, std::vector<float>, Shape>;

  static ParamSpec spec() { return {.kind = real ? ParamKind::reals : ParamKind::integers, .length = N}; }
  static Value write(const std::array<Item, N>& field) { return Stored(field.begin(), field.end()); }
  static std::array<Item, N> read(const Params& params, std::string_view name) {
    const auto& items = params.get<Stored>(name);
    check_length(name, items.size(), N);
    std::array<Item, N> field{};
    for (std::size_t i = 0; i < N; ++i) {
      if constexpr (real) {
        field[i] = items[i];
      } else {
        field[i] = narrow(name, items[i]);
      }
    }
    return field;
  }
};

template <class T>
struct Field<std::optional<T>> : Field<T> {};

template <class T>
std::optional<Value> value_of(const T& field) {
  return Field<T>::write(field);
}

template <class T>
std::optional<Value> value_of(const std::optional<T>& field) {
  return field ? value_of(*field) : std::nullopt;
}

}  // namespace detail

/// The table of a struct. A field's initial value is its default.
template <class Fields>
std::vector<ParamSpec> param_specs() {
  std::vector<ParamSpec> specs;
  auto table = [&]<class T>(const char* name, const T& field, const char* help) {
    ParamSpec& spec = specs.emplace_back(detail::Field<T>::spec());
    spec.name = name;
    spec.help = help;
    spec.default_value = detail::value_of(field);
  };
  Fields{}.describe(table);
  return specs;
}

/// An empty optional field is left out.
template <class Fields>
Params to_params(Fields fields) {
  Params params;
  auto table = [&](const char* name, const auto& field, const char* /*help*/) {
    if (auto value = detail::value_of(field)) params.set(name, std::move(*value));
  };
  fields.describe(table);
  return params;
}

/// Reads the values that the struct names, and leaves its other fields at their defaults.
template <class Fields>
Fields from_params(const Params& params) {
  Fields fields{};
  auto table = [&]<class T>(const char* name, T& field, const char* /*help*/) {
    if (params.has(name)) field = detail::Field<T>::read(params, name);
  };
  fields.describe(table);
  return fields;
}

}  // namespace opsweep
