// An Arithmetic as users type it.
#include <opsweep/arithmetic.h>

#include <algorithm>
#include <charconv>
#include <set>
#include <vector>

#include "core/check.h"

namespace opsweep {
namespace {

/// A key whose values are words, in the order of its enum.
struct WordKey {
  std::string_view name;
  std::vector<std::string_view> words;
  std::string_view other_values{};  ///< For messages: those that are not plain words.
};

/// Calls `visit(key, member)` for each key but `functions`.
void for_word_keys(auto& arithmetic, auto visit) {
  visit(WordKey{"operands", {"exact", "tf32", "f16", "bf16", "int8:row"}, ", int8:N"}, arithmetic.operands);
  visit(WordKey{"sums", {"f32", "f16", "transformed"}}, arithmetic.sums);
  visit(WordKey{"steps", {"f32", "f16", "bf16"}}, arithmetic.steps);
  visit(WordKey{"rounding", {"specified", "nearest"}}, arithmetic.rounding);
  visit(WordKey{"ties", {"first", "last", "any"}}, arithmetic.ties);
  visit(WordKey{"special", {"judged", "ignored"}}, arithmetic.special);
}

std::string_view without_spaces(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
}

template <class Number>
bool read_number(std::string_view text, Number& number) {
  text = without_spaces(text);
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

Arithmetic::Functions read_functions(std::string_view value) {
  if (value == "accurate") return {};
  // Beyond this, an activation of the wrong kind would pass.
  constexpr double largest = 0.1;
  const auto read = [](std::string_view text, double& size) {
    return read_number(text, size) && size >= 0 && size <= largest;
  };
  const std::size_t colon = value.find(':');
  Arithmetic::Functions functions;
  require(colon != std::string_view::npos && read(value.substr(0, colon), functions.relative) &&
              read(value.substr(colon + 1), functions.absolute),
          "functions cannot be \"{}\" (use accurate, or RELATIVE:ABSOLUTE with each from 0 to {}, such as 1e-5:2e-7)",
          value, largest);
  return functions;
}

void set_key(Arithmetic& arithmetic, std::string_view name, std::string_view value) {
  if (name == "functions") {
    arithmetic.functions = read_functions(value);
    return;
  }
  if (name == "operands") {
    arithmetic.int8_block = 0;
    if (value.starts_with("int8:") && value != "int8:row") {
      require(read_number(value.substr(5), arithmetic.int8_block) && arithmetic.int8_block > 0,
              "operands cannot be \"{}\" (use int8:row, or a block's length, such as int8:32)", value);
      value = "int8:row";
    }
  }
  bool known = false;
  for_word_keys(arithmetic, [&]<class Choice>(const WordKey& key, Choice& member) {
    if (key.name != name) return;
    const auto word = std::ranges::find(key.words, value);
    require(word != key.words.end(), "{} cannot be \"{}\" (use {}{})", name, value,
            comma_list(key.words, std::identity{}), key.other_values);
    member = static_cast<Choice>(word - key.words.begin());
    known = true;
  });
  require(known, "an arithmetic has no key \"{}\" (it has: operands, sums, steps, functions, rounding, ties, special)",
          name);
}

}  // namespace

Arithmetic parse_arithmetic(std::string_view text, const Arithmetic& base) {
  std::string lower(without_spaces(text));
  for (char& letter : lower) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  if (lower == "default") return {};

  Arithmetic arithmetic = base;
  std::set<std::string_view> seen;
  for (std::string_view rest = lower; !rest.empty();) {
    const std::string_view entry = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(entry.size() + 1, rest.size()));
    const std::size_t equals = entry.find('=');
    require(equals != std::string_view::npos, "\"{}\" is not KEY=VALUE (use default, or keys such as operands=tf32)",
            without_spaces(entry));
    const std::string_view name = without_spaces(entry.substr(0, equals));
    require(seen.insert(name).second, "the key {} is given twice", name);
    set_key(arithmetic, name, without_spaces(entry.substr(equals + 1)));
  }
  return arithmetic;
}

std::string to_string(const Arithmetic& arithmetic) {
  std::string text;
  const auto add = [&](std::string_view name, std::string_view value) {
    text += fmt::format("{}{}={}", text.empty() ? "" : ",", name, value);
  };
  for_word_keys(arithmetic, [&](const WordKey& key, auto member) {
    const auto index = static_cast<std::size_t>(member);
    if (key.words.at(index) == "int8:row" && arithmetic.int8_block > 0) {
      add(key.name, fmt::format("int8:{}", arithmetic.int8_block));
    } else if (index > 0) {
      add(key.name, key.words[index]);
    }
    if (key.name == "steps" && arithmetic.functions != Arithmetic::Functions{})
      add("functions", fmt::format("{}:{}", arithmetic.functions.relative, arithmetic.functions.absolute));
  });
  return text.empty() ? "default" : text;
}

}  // namespace opsweep
