// Keeps any number of records in little memory, by moving them to a temporary file once they are many.
// Every function throws UsageError if that file cannot be written or read.
#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace opsweep {

/// Bytes that are appended, and read back by their place.
class SpillFile {
 public:
  [[nodiscard]] std::uint64_t size() const { return spilled_ + tail_.size(); }
  void append(std::string_view bytes);
  /// Adds to the end of `to`.
  void read(std::uint64_t first, std::size_t count, std::string& to) const;

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  std::uint64_t spilled_ = 0;
  std::string tail_;
};

/// Records that are read back in the order of their keys, and with equal keys, in the order in which they came.
/// They are sorted in runs that fit in memory, and a reader merges the runs.
class Spool {
 public:
  /// It sees the records that were there when it was made.
  class Reader {
   public:
    explicit Reader(const Spool& spool);
    /// Moves on to the next record; false if there is none.
    bool next();
    [[nodiscard]] std::string_view key() const { return runs_[heap_.back()].key; }
    [[nodiscard]] std::string_view value() const { return runs_[heap_.back()].value; }

   private:
    struct Run {
      std::uint64_t unread, end;  ///< In the file.
      std::string buffer{};
      std::size_t used = 0;  ///< Of the buffer.
      std::string_view key{}, value{};
    };

    /// Makes sure that the buffer has so many bytes that are not yet used.
    void fill(Run& run, std::size_t count) const;
    bool advance(Run& run) const;

    const SpillFile* file_;
    std::vector<Run> runs_;
    std::vector<std::size_t> heap_;  ///< Of runs, by their next record. That of the present record stands behind it.
    bool started_ = false;
  };

  void add(std::string key, std::string value);
  [[nodiscard]] std::uint64_t size() const { return size_; }

 private:
  /// It changes nothing that a reader can see.
  void close_run() const;

  mutable std::vector<std::pair<std::string, std::string>> open_run_;
  mutable std::size_t open_bytes_ = 0;
  mutable SpillFile file_;
  mutable std::vector<std::uint64_t> run_ends_;
  std::uint64_t size_ = 0;
};

}  // namespace opsweep
