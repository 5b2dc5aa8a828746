#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace opsweep {

std::string_view trim(std::string_view text);

/// Each part is trimmed. Empty parts are kept.
std::vector<std::string_view> split(std::string_view text, std::string_view separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

std::string lower_case(std::string_view text);

/// Trimmed, in lower case, with underscores for dashes.
std::string normal_name(std::string_view text);

/// The flag for a key: --out-qinfo for out_qinfo.
std::string flag_of(std::string key);

/// In double quotes for a message, and cut short if it is long.
std::string in_quotes(std::string_view text);

/// With control characters other than newline spelled out, so that it cannot steer a terminal.
std::string printable(std::string_view text);

/// The text as a report holds it: bytes that are not UTF-8 become U+FFFD.
std::string valid_utf8(std::string_view text);

/// One word for a POSIX shell, itself printable UTF-8 on one line.
std::string shell_word(std::string_view text);

/// The same on every platform and in every release: seeds and shards depend on it.
std::uint64_t stable_hash(std::string_view text);

template <class Items>
std::vector<std::string> names_of(const Items& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const auto& item : items) names.emplace_back(item.name);
  return names;
}

}  // namespace opsweep
