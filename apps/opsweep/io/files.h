// Whole files. Every function throws UsageError, naming the file and the cause.
#pragma once

#include <cstdint>
#include <cstdio>
#include <functional>
#include <string>
#include <string_view>

namespace opsweep {

std::string read_file(const std::string& path, std::size_t max_bytes = SIZE_MAX);

/// The regular file that writing to `path` makes or replaces, links followed. Empty for "-", a device or a pipe.
std::string replaced_file(const std::string& path);

/// Whether both name one file, which need not exist.
bool same_file(const std::string& a, const std::string& b);

/// Writes beside `path` and renames at the end, so that a failure leaves the previous file whole.
/// "-" is the standard output. A device or a pipe is written directly.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  /// With `durable`, the bytes are on the disk before the name is.
  void commit(bool durable = true);

 private:
  [[noreturn]] void fail() const;
  /// After a failed write: whether it went to a pipe such as `| head`, which has all that it wants.
  [[nodiscard]] bool reader_has_left() const;

  std::string path_;
  std::string target_;
  std::string draft_;
  std::FILE* stream_ = nullptr;
};

/// A file of lines that only grows, and that one process has at a time.
class LineLog {
 public:
  explicit LineLog(std::string path);
  LineLog(const LineLog&) = delete;
  LineLog& operator=(const LineLog&) = delete;
  ~LineLog();

  void read(const std::function<void(std::string_view line)>& visit);
  /// On return the line would survive this process, but only after `sync` the machine.
  void append(std::string_view line);
  void sync();
  void clear();

 private:
  std::string path_;
  std::FILE* stream_;
};

void write_file(const std::string& path, std::string_view bytes);

/// Finds out before a sweep that its output could not be written. It changes nothing.
void check_writable(const std::string& path);

/// Creates the folder. One that exists must be empty.
void make_empty_folder(const std::string& path);

}  // namespace opsweep
