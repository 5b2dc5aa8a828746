// Lists and ranges of values as users type them. Every function throws UsageError.
#pragma once

#include <opsweep/params.h>

#include <functional>
#include <memory>

#include "harness/cases/named_sizes.h"
#include "support/random.h"
#include "support/value_text.h"

namespace opsweep {

/// The values to sweep for one key. Ranges and shared lists stay unexpanded.
class ValueList {
 public:
  /// Values in a dataset may have named sizes in them. A list that is only drawn from may be of any length.
  enum class Use { flag, dataset, draws };

  explicit ValueList(const ParamSpec& spec, Use use = Use::flag) : spec_(&spec), use_(use) {}
  explicit ValueList(ParamSpec&& spec, Use use = Use::flag) = delete;

  /// Adds values with commas between them, each of which may hold ranges: 8x1000,4x1..65.
  void add(std::string_view text);
  void add_list(std::shared_ptr<const ValueList> list);

  [[nodiscard]] const ParamSpec& spec() const { return *spec_; }
  /// For draws, it stops counting above max_cases.
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] Value at(std::uint64_t index) const;
  [[nodiscard]] Value at(std::uint64_t index, NamedSizes& sizes) const;
  /// Each value as it was written is as likely as the next. Each range in it is then drawn apart: evenly, or if it
  /// starts above 0, as sizes do, evenly in the logarithm.
  [[nodiscard]] Value draw(const Random& random, NamedSizes& sizes) const;
  [[nodiscard]] bool has_sizes() const { return has_sizes_; }
  /// Reads each value that has sizes in it, so that a bad one is found before the sweep.
  void check_sizes(NamedSizes& sizes) const;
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
  struct WithSizes {
    std::string text;
  };
  struct Item {
    std::uint64_t start;
    std::uint64_t written_before;  ///< As `start`, but a range counts as one.
    std::variant<Value, Parts, Shared, WithSizes> content;
  };

  void add_item(decltype(Item::content) content, std::uint64_t count);
  void add_ranges(std::string_view text);
  [[nodiscard]] Value joined(const Parts& parts, const std::function<std::uint64_t(std::size_t)>& step_of) const;
  [[nodiscard]] Value expand(const Parts& parts, std::uint64_t index) const;
  [[nodiscard]] bool ranges_contain(const Parts& parts, const Value& value) const;

  const ParamSpec* spec_;
  Use use_;
  std::vector<Item> items_;
  std::uint64_t size_ = 0;
  std::uint64_t written_ = 0;
  bool has_sizes_ = false;
};

inline constexpr std::uint64_t max_cases = 10'000'000;

/// Refuses a count above max_cases.
void check_case_count(double count);

}  // namespace opsweep
