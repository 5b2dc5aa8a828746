// Values of one type in a Spool. A struct is packed as its `fields` list it; the bytes never outlive the process.
#pragma once

#include <cstring>
#include <iterator>
#include <optional>

#include "io/spool.h"

namespace opsweep {

/// `Bytes` has `move(void*, count)`, which copies from the value or to it.
template <class Bytes>
struct Packing : Bytes {
  template <class T>
  void carry(T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      this->move(&value, sizeof value);
    } else if constexpr (requires { value.has_value(); }) {
      bool present = value.has_value();
      carry(present);
      if (present) carry(value ? *value : value.emplace());
    } else if constexpr (requires { value.resize(0); }) {
      auto size = static_cast<std::uint32_t>(value.size());
      carry(size);
      value.resize(size);
      if constexpr (std::is_same_v<T, std::string>) {
        this->move(value.data(), size);
      } else {
        for (auto& item : value) carry(item);
      }
    } else {
      fields(value, *this);
    }
  }

  void operator()(const char* /*key*/, auto& value) { carry(value); }
  void required(const char* /*key*/, auto& value) { carry(value); }
  void optional(const char* /*key*/, auto& value) { carry(value); }
  void verbatim(const char* /*key*/, auto& value) { carry(value); }
};

struct ToBytes {
  std::string bytes;
  void move(const void* from, std::size_t count) { bytes.append(static_cast<const char*>(from), count); }
};

struct FromBytes {
  std::string_view bytes;
  void move(void* to, std::size_t count) { bytes.remove_prefix(bytes.copy(static_cast<char*>(to), count)); }
};

template <class T>
std::string packed(T value) {
  Packing<ToBytes> packing;
  packing.carry(value);
  return std::move(packing.bytes);
}

template <class T>
T unpacked(std::string_view bytes) {
  T value{};
  Packing<FromBytes>{{bytes}}.carry(value);
  return value;
}

/// A range in the order of the keys. A reference to an element lasts only until the iterator moves on.
template <class T>
class Spooled {
 public:
  class Iterator {
   public:
    // NOLINTBEGIN(readability-identifier-naming): the standard's names.
    using value_type = T;
    using difference_type = std::ptrdiff_t;
    // NOLINTEND(readability-identifier-naming)

    explicit Iterator(const Spool& spool) : reader_(std::make_unique<Spool::Reader>(spool)) { ++*this; }

    const T& operator*() const { return value_; }
    [[nodiscard]] std::string_view key() const { return reader_->key(); }
    Iterator& operator++() {
      ended_ = !reader_->next();
      if (!ended_) value_ = unpacked<T>(reader_->value());
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return ended_; }

   private:
    std::unique_ptr<Spool::Reader> reader_;
    T value_{};
    bool ended_ = false;
  };

  void add(std::string key, T value) { spool_.add(std::move(key), packed(std::move(value))); }

  [[nodiscard]] std::uint64_t size() const { return spool_.size(); }
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] Iterator begin() const { return Iterator(spool_); }
  [[nodiscard]] std::default_sentinel_t end() const { return {}; }

 private:
  Spool spool_;
};

/// A key that sorts by the first part, then by the second, and so on.
template <class... Rest>
std::string key_of(std::string first, const Rest&... rest) {
  (first.append(1, '\0').append(rest), ...);
  return first;
}

}  // namespace opsweep
