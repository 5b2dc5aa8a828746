// A tuning file is text: a version line, then for each device "device NAME" and its choices,
// one a line, as "VARIANT GROUP_SIZE PROBLEM".
#include <opsweep/tuning.h>

#include <fstream>
#include <sstream>

#include "core/check.h"

namespace opsweep {
namespace {

constexpr std::string_view format_name = "opsweep-tuning/";
constexpr std::string_view format_version = "1";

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

/// Single spaces between words, whatever an editor or a driver put there.
std::string remaining_words(std::istream& words) {
  std::string text;
  for (std::string word; words >> word;) text.append(text.empty() ? "" : " ").append(word);
  return text;
}

std::string device_key(const BackendInfo& backend) {
  std::istringstream words(backend.device);
  return remaining_words(words);
}

void check_format(const std::string& file, const std::string& first_line) {
  const std::size_t at = first_line.find(format_name);  // Searched for, since a byte-order mark may come first.
  require(at != std::string::npos, "{}: not a tuning file: its first line must be {}{}", file, format_name,
          format_version);
  std::istringstream rest(first_line.substr(at + format_name.size()));
  const std::string found = remaining_words(rest);
  require(found == format_version, "{}: the format is {}{}, but this release reads {}{}", file, format_name, found,
          format_name, format_version);
}

}  // namespace

Tuning Tuning::load(const std::string& file) {
  std::ifstream stream(file);
  std::string line;
  require(static_cast<bool>(std::getline(stream, line)), "{}: cannot read the tuning file, or it is empty", file);
  check_format(file, line);

  Tuning tuning;
  std::string device;
  for (int number = 2; std::getline(stream, line); ++number) {
    std::istringstream words(line);
    TunedChoice choice;
    if (!(words >> choice.variant) || choice.variant.starts_with('#')) continue;
    if (choice.variant == "device") {
      device = remaining_words(words);
      continue;
    }
    words >> choice.group_size;
    const std::string key = remaining_words(words);
    require(
        !device.empty() && !key.empty() && (choice.group_size & (choice.group_size - 1)) == 0,
        "{}:{}: expected \"device NAME\", then lines of a variant, a group size (0 or a power of two) and a problem",
        file, number);
    tuning.devices_[device][key] = choice;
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
  devices_[device_key(backend)][key_of(operation, inputs)] = std::move(choice);
}

std::optional<TunedChoice> Tuning::find(const BackendInfo& backend, const Operation& operation,
                                        const std::vector<TensorInfo>& inputs) const {
  const auto device = devices_.find(device_key(backend));
  if (device == devices_.end()) return std::nullopt;
  const auto choice = device->second.find(key_of(operation, inputs));
  if (choice == device->second.end()) return std::nullopt;
  return choice->second;
}

}  // namespace opsweep
