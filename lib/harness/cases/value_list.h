// Lists and ranges of values as users type them. Every function throws UsageError.
#pragma once

#include <opsweep/params.h>

#include <memory>

#include "support/value_text.h"

namespace opsweep {

/// The values to sweep for one key. Ranges and shared lists stay unexpanded.
class ValueList {
 public:
  explicit ValueList(const ParamSpec& spec) : spec_(&spec) {}
  explicit ValueList(ParamSpec&& spec) = delete;

  /// Adds values with commas between them, each of which may hold ranges: 8x1000,4x1..65.
  void add(std::string_view text);
  void add_list(std::shared_ptr<const ValueList> list);

  [[nodiscard]] const ParamSpec& spec() const { return *spec_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] Value at(std::uint64_t index) const;
  [[nodiscard]] bool contains(const Value& value) const;

 private:
  /// A part of a tuple: its text, or a range of integers.
  struct Part {
    std::string text;
    std::int64_t first = 0;
    std::uint64_t count = 0;
  };
  using Parts = std::vector<Part>;
  using Shared = std::shared_ptr<const ValueList>;
  struct Item {
    std::uint64_t start;
    std::variant<Value, Parts, Shared> content;
  };

  void add_item(decltype(Item::content) content, std::uint64_t count);
  void add_ranges(std::string_view text);
  [[nodiscard]] Value expand(const Parts& parts, std::uint64_t index) const;
  [[nodiscard]] bool ranges_contain(const Parts& parts, const Value& value) const;

  const ParamSpec* spec_;
  std::vector<Item> items_;
  std::uint64_t size_ = 0;
};

inline constexpr std::uint64_t max_cases = 10'000'000;

/// Refuses a count above max_cases.
void check_case_count(double count);

}  // namespace opsweep
