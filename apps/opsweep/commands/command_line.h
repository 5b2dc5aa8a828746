// One command's flags. It keeps CLI11, which is slow to compile, inside one file.
#pragma once

#include <opsweep/tensor_info.h>

#include <functional>
#include <memory>

#include "support/usage_error.h"

namespace opsweep {

struct Invocation {
  std::string command;
  std::string summary;
  std::vector<std::string> arguments;  ///< After the command's name.
};

/// Thrown by `parse` once the help is printed.
struct HelpShown : std::exception {};

class CommandLine {
 public:
  /// Gets a flag's text. A UsageError that it throws is given the flag's name.
  using Setter = std::function<void(const std::string&)>;

  explicit CommandLine(const Invocation& invocation);
  CommandLine(const CommandLine&) = delete;
  CommandLine& operator=(const CommandLine&) = delete;
  ~CommandLine();

  /// The heading in the help for the flags that follow. An empty one hides them.
  void section(const std::string& title);
  void footer(const std::string& text);

  /// `name` is written as in the help: "--seed N".
  void value(const std::string& name, const std::string& help, const Setter& set);
  /// May be given several times.
  void values(const std::string& name, const std::string& help, const Setter& add);
  void flag(const std::string& name, const std::string& help, bool& target);
  void positionals(const std::string& name, const std::string& help, std::vector<std::string>& target);

  void text(const std::string& name, const std::string& help, std::string& target);
  /// Commas separate the items, and the flag may be repeated.
  void list(const std::string& name, const std::string& help, std::vector<std::string>& target);
  void positive_number(const std::string& name, const std::string& help, double& target);

  template <class Integer>
  void integer(const std::string& name, const std::string& help, Integer& target, std::int64_t least,
               std::int64_t most) {
    value(name, help, [&target, least, most](const std::string& text) {
      target = static_cast<Integer>(integer_in(text, least, most));
    });
  }

  /// `target` is an enum with choice_names, or an optional one.
  template <class Choice, class Target>
  void choice(const std::string& name, const std::string& help, Target& target) {
    value(name, help, [&target](const std::string& text) {
      constexpr auto names = choice_names(Choice{});
      target = static_cast<Choice>(index_of_choice(text, {names.begin(), names.end()}));
    });
  }

  /// Throws UsageError or HelpShown.
  void parse();

  [[nodiscard]] const Invocation& invocation() const { return invocation_; }

  static std::int64_t integer_in(std::string_view text, std::int64_t least, std::int64_t most);

 private:
  static std::size_t index_of_choice(const std::string& text, const std::vector<std::string>& names);

  struct Parser;
  Invocation invocation_;
  std::unique_ptr<Parser> parser_;
};

}  // namespace opsweep
