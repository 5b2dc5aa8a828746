// A tuning file is text: a version line, then for each device "device NAME" and its choices,
// one a line, as "VARIANT GROUP_SIZE PROBLEM". Letter case and spacing are free, and # starts a comment.
#include <opsweep/tuning.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <fstream>
#include <iterator>
#include <sstream>

#include "core/check.h"

namespace opsweep {
namespace {

constexpr std::string_view format_name = "opsweep-tuning/";
constexpr std::string_view format_version = "1";
constexpr std::size_t max_tuning_bytes = 16U << 20U;

/// Names only what differs from the defaults, so that a new parameter leaves old keys valid.
std::string key_of(const Operation& operation, const std::vector<TensorInfo>& inputs) {
  const Operation brief = without_defaults(operation, inputs);
  std::string key = brief.name;
  for (const ParamSpec& spec : operator_info(brief.name).params) {
    if (const Value* value = brief.params.find(spec.name)) {
      key += fmt::format(" {}={}", spec.name, to_string(*value, spec.kind));
    }
  }
  return key + " of " + comma_list(inputs, [](const TensorInfo& input) { return to_string(input); });
}

std::string folded(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

/// With single spaces between words and no comment, whatever an editor or a driver put there.
std::string plain_line(const std::string& line) {
  std::istringstream words(line);
  std::string text;
  for (std::string word; words >> word && !word.starts_with('#');) text.append(text.empty() ? "" : " ").append(word);
  return text;
}

/// The device's name as `devices` spells it, if they have it.
std::string device_key(const auto& devices, const std::string& name) {
  std::string plain = plain_line(name);
  for (const auto& device : devices) {
    if (folded(device.first) == folded(plain)) return device.first;
  }
  return plain;
}

/// Whether `cores` names one kind of the cores in `mixed`, which is such as "AArch64, part 0xd05 + 0xd0b".
bool is_part_of(const std::string& cores, const std::string& mixed) {
  const std::string padded = " " + folded(mixed) + " ";
  std::istringstream words(folded(cores));
  return padded.find(" + ") != std::string::npos &&
         std::all_of(std::istream_iterator<std::string>(words), {},
                     [&](const std::string& word) { return padded.find(" " + word + " ") != std::string::npos; });
}

std::string_view take_word(std::string_view& line) {
  const std::string_view word = line.substr(0, line.find(' '));
  line.remove_prefix(std::min(word.size() + 1, line.size()));
  return word;
}

std::string read_tuning_text(const std::string& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string text;
  for (std::array<char, 4096> chunk{}; stream && text.size() <= max_tuning_bytes;)
    text.append(chunk.data(), static_cast<std::size_t>(stream.read(chunk.data(), chunk.size()).gcount()));
  require(text.size() <= max_tuning_bytes, "{} is larger than 16 MiB, which is the limit", file);
  require(stream.eof(), "cannot read {}: {}", file, std::strerror(errno));
  require(text.find('\0') == std::string::npos, "{}: the file is UTF-16, or not text; save it as UTF-8", file);
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

void check_format(const std::string& file, std::string_view first_line) {
  require(first_line.starts_with(format_name) && first_line.find(' ') == std::string_view::npos,
          "{}: not a tuning file: its first line must be {}{} alone", file, format_name, format_version);
  require(first_line.substr(format_name.size()) == format_version,
          "{}: the format is \"{}\", but this release reads {}{}; a newer opsweep is needed", file,
          first_line.substr(0, 100), format_name, format_version);
}

/// A problem that is misspelled would match no case, and so be passed over without a word.
void check_problem(std::string_view problem) {
  const OperatorInfo& op = operator_info(take_word(problem));
  for (std::string_view word; (word = take_word(problem)) != "of";) {
    const std::string_view key = word.substr(0, word.find('='));
    require(key != word, "expected a problem as tune writes it: OPERATOR [KEY=VALUE ...] of TENSORS");
    require(std::ranges::find(op.params, key, &ParamSpec::name) != op.params.end(),
            "{} has no parameter \"{}\" (it has: {})", op.name, key,
            comma_list(op.params, [](const ParamSpec& spec) { return spec.name; }));
  }
}

void add_choice(std::string_view line, std::map<std::string, TunedChoice>& choices) {
  TunedChoice choice{std::string(take_word(line))};
  const std::string_view size = take_word(line);
  const auto [end, error] = std::from_chars(size.data(), size.data() + size.size(), choice.group_size);
  require(error == std::errc() && end == size.data() + size.size() && !line.empty() &&
              (choice.group_size & (choice.group_size - 1)) == 0,
          "expected a variant, a group size (0 or a power of two) and a problem");
  const std::string problem = folded(line);
  check_problem(problem);
  require(choices.emplace(problem, choice).second, "this problem is repeated for its device");
}

}  // namespace

Tuning Tuning::load(const std::string& file) {
  std::istringstream stream(read_tuning_text(file));
  std::string line;
  int number = 0;
  const auto advance = [&] {
    for (line.clear(); line.empty() && std::getline(stream, line); ++number) line = plain_line(line);
    return !line.empty();
  };
  advance();
  check_format(file, folded(line));

  Tuning tuning;
  std::map<std::string, TunedChoice>* choices = nullptr;
  while (advance()) {
    if (std::string_view name = line; folded(take_word(name)) == "device") {
      choices = &tuning.devices_[device_key(tuning.devices_, std::string(name))];
      continue;
    }
    try {
      require(choices != nullptr, "expected \"device NAME\" before the first choice");
      add_choice(line, *choices);
    } catch (const InvalidArgument& error) {
      throw InvalidArgument(fmt::format("{}:{}: {}", file, number, error.what()));
    }
  }
  return tuning;
}

std::string Tuning::text() const {
  std::string text = fmt::format("{}{}\n", format_name, format_version);
  for (const auto& [device, choices] : devices_) {
    text += fmt::format("device {}\n", device);
    for (const auto& [key, choice] : choices) text += fmt::format("{} {} {}\n", choice.variant, choice.group_size, key);
  }
  return text;
}

void Tuning::set(const BackendInfo& backend, const Operation& operation, const std::vector<TensorInfo>& inputs,
                 TunedChoice choice) {
  devices_[device_key(devices_, backend.device)][key_of(operation, inputs)] = std::move(choice);
}

std::optional<TunedChoice> Tuning::find(const BackendInfo& backend, const Operation& operation,
                                        const std::vector<TensorInfo>& inputs) const {
  auto device = devices_.find(device_key(devices_, backend.device));
  if (device == devices_.end())
    device =
        std::ranges::find_if(devices_, [&](const auto& listed) { return is_part_of(backend.device, listed.first); });
  if (device == devices_.end()) return std::nullopt;
  const auto choice = device->second.find(key_of(operation, inputs));
  if (choice == device->second.end()) return std::nullopt;
  return choice->second;
}

}  // namespace opsweep
