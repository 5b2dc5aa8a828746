#include "commands/command_line.h"

#include <CLI/CLI.hpp>

#include "support/text.h"
#include "support/value_text.h"

namespace opsweep {

struct CommandLine::Parser {
  CLI::App app;
  std::string section = "Options";
  std::vector<std::string> names{"--help"};

  /// Only a user's operator can bring a name that the command has too.
  std::string new_name(const std::string& name) {
    if (std::ranges::count(names, name) > 0)
      throw UsageError("{} is a flag of opsweep's own; give your operator's dimension or parameter another name", name);
    return names.emplace_back(name);
  }

  CLI::Option* add(const std::string& spelled, const std::string& help, const Setter& set) {
    const std::size_t space = spelled.find(' ');
    const std::string name = new_name(spelled.substr(0, space));
    const auto take = [name, set](const CLI::results_t& texts) {
      for (const std::string& text : texts) at_place(name, [&] { set(text); });
      return true;
    };
    return app.add_option(name, take, help)->type_name(spelled.substr(space + 1))->group(section);
  }
};

CommandLine::CommandLine(const Invocation& invocation) : invocation_(invocation), parser_(std::make_unique<Parser>()) {
  parser_->app.name("opsweep " + invocation.command)->description(invocation.summary)->allow_extras();
  parser_->app.get_formatter()->column_width(32);
}

CommandLine::~CommandLine() = default;

void CommandLine::section(const std::string& title) { parser_->section = title; }
void CommandLine::footer(const std::string& text) { parser_->app.footer(text); }

void CommandLine::value(const std::string& name, const std::string& help, const Setter& set) {
  parser_->add(name, help, set);
}

void CommandLine::values(const std::string& name, const std::string& help, const Setter& add) {
  parser_->add(name, help, add)->take_all();
}

void CommandLine::flag(const std::string& name, const std::string& help, bool& target) {
  parser_->app.add_flag(parser_->new_name(name), target, help)->group(parser_->section);
}

void CommandLine::positionals(const std::string& name, const std::string& help, std::vector<std::string>& target) {
  parser_->app.add_option(name, target, help)->type_name("");
}

void CommandLine::text(const std::string& name, const std::string& help, std::string& target) {
  value(name, help, [&target](const std::string& text) {
    if (text.empty()) throw UsageError("the value is empty");
    target = text;
  });
}

void CommandLine::list(const std::string& name, const std::string& help, std::vector<std::string>& target) {
  values(name, help, [&target](const std::string& text) {
    for (const std::string_view item : split(text, ",")) {
      if (item.empty()) throw UsageError("{} has an empty value", in_quotes(text));
      target.emplace_back(item);
    }
  });
}

void CommandLine::positive_number(const std::string& name, const std::string& help, double& target) {
  value(name, help, [&target](const std::string& text) {
    target = parse_number(text);
    if (!(target > 0)) throw UsageError("{} is not above 0", in_quotes(text));
  });
}

std::int64_t CommandLine::integer_in(std::string_view text, std::int64_t least, std::int64_t most) {
  const std::int64_t number = parse_integer(text);
  if (number < least || number > most) throw UsageError("{} is out of range (use {} to {})", number, least, most);
  return number;
}

std::size_t CommandLine::index_of_choice(const std::string& text, const std::vector<std::string>& names) {
  return static_cast<std::size_t>(std::ranges::find(names, match_name(text, names, "it", "value")) - names.begin());
}

void CommandLine::parse() {
  std::vector<std::string> arguments = invocation_.arguments;
  for (std::string& argument : arguments) {
    if (argument == "--") break;
    if (!argument.starts_with("--")) continue;
    // As in JSON and ids, --out_qinfo and --Out-Qinfo are --out-qinfo.
    const std::size_t length = std::min(argument.find('='), argument.size());
    std::string name = lower_case(argument.substr(0, length));
    std::ranges::replace(name, '_', '-');
    argument.replace(0, length, name);
  }
  std::ranges::reverse(arguments);  // CLI11 takes them from the back.

  try {
    parser_->app.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", parser_->app.help());
    throw HelpShown();
  } catch (const CLI::Error& error) {
    throw UsageError("{} (see opsweep {} --help)", error.what(), invocation_.command);
  }
  for (const std::string& extra : parser_->app.remaining()) {
    if (extra == "--") continue;
    const std::string name = extra.substr(0, extra.find('='));
    const std::string hint = suggestion(name, parser_->names);
    throw UsageError("{} takes no {} {}{}", invocation_.command, extra.starts_with('-') ? "flag" : "argument",
                     in_quotes(name),
                     hint.empty() ? fmt::format(" (see opsweep {} --help)", invocation_.command) : hint);
  }
}

}  // namespace opsweep
