#include "io/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <memory>
#include <utility>

#include "support/usage_error.h"

namespace opsweep {

namespace fs = std::filesystem;

namespace {

[[noreturn]] void cannot_write(const std::string& path) {
  throw UsageError("cannot write {}: {}", path, std::strerror(errno));
}

/// Puts the file's name on the disk, where the file system can.
void sync_folder_of(const std::string& path) {
  const int folder = open(fs::absolute(path).parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return;
  fsync(folder);
  close(folder);
}

}  // namespace

std::string read_file(const std::string& path, std::size_t max_bytes) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(std::fopen(path.c_str(), "rb"), std::fclose);
  std::string bytes;
  std::array<char, 65536> chunk{};
  while (stream && std::feof(stream.get()) == 0 && std::ferror(stream.get()) == 0) {
    bytes.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), stream.get()));
    if (bytes.size() > max_bytes)
      throw UsageError("{} is larger than {} MiB, which is the limit", path, max_bytes >> 20U);
  }
  if (!stream || std::ferror(stream.get()) != 0) throw UsageError("cannot read {}: {}", path, std::strerror(errno));
  return bytes;
}

std::string replaced_file(const std::string& path) {
  std::error_code error;
  if (path == "-" || (fs::exists(path, error) && !fs::is_regular_file(path, error))) return "";
  return fs::is_symlink(path, error) ? fs::weakly_canonical(path, error).string() : path;
}

bool same_file(const std::string& a, const std::string& b) {
  if (a == b || a.empty() || b.empty()) return a == b;
  std::error_code error;
  return fs::weakly_canonical(fs::absolute(a), error) == fs::weakly_canonical(fs::absolute(b), error) && !error;
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)), target_(replaced_file(path_)) {
  if (path_ == "-") {
    stream_ = stdout;
    return;
  }
  if (!target_.empty()) draft_ = fmt::format("{}.{}.tmp", target_, getpid());
  stream_ = std::fopen((draft_.empty() ? path_ : draft_).c_str(), "wbe");
  if (stream_ == nullptr) fail();
}

OutputFile::~OutputFile() {
  if (stream_ != nullptr && stream_ != stdout) std::fclose(stream_);
  if (!draft_.empty()) std::remove(draft_.c_str());
}

void OutputFile::fail() const { cannot_write(path_); }

bool OutputFile::reader_has_left() const { return stream_ == stdout && errno == EPIPE; }

void OutputFile::write(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stream_) != bytes.size() && !reader_has_left()) fail();
}

void OutputFile::commit(bool durable) {
  if (std::fflush(stream_) != 0 && !reader_has_left()) fail();
  if (draft_.empty()) return;
  if (durable && fsync(fileno(stream_)) != 0) fail();
  if (std::fclose(std::exchange(stream_, nullptr)) != 0 || std::rename(draft_.c_str(), target_.c_str()) != 0) fail();
  draft_.clear();
  if (durable) sync_folder_of(target_);
}

LineLog::LineLog(std::string path) : path_(std::move(path)), stream_(std::fopen(path_.c_str(), "a+be")) {
  if (stream_ == nullptr) cannot_write(path_);
  // Unlike flock's, this lock does not pass to workers. A file system without locks goes without.
  if (lockf(fileno(stream_), F_TLOCK, 0) != 0 && (errno == EACCES || errno == EAGAIN)) {
    std::fclose(stream_);
    throw UsageError("{} is in use by another sweep", path_);
  }
  sync_folder_of(path_);
}

LineLog::~LineLog() { std::fclose(stream_); }

void LineLog::read(const std::function<void(std::string_view)>& visit) {
  std::fseek(stream_, 0, SEEK_SET);
  char* line = nullptr;
  std::size_t capacity = 0;
  const std::unique_ptr<char*, void (*)(char**)> owner(&line, [](char** buffer) { std::free(*buffer); });
  for (ssize_t size = 0; (size = getline(&line, &capacity, stream_)) > 0;)
    visit({line, static_cast<std::size_t>(size)});
  if (std::ferror(stream_) != 0) throw UsageError("cannot read {}: {}", path_, std::strerror(errno));
}

void LineLog::append(std::string_view line) {
  if (std::fwrite(line.data(), 1, line.size(), stream_) != line.size() || std::fputc('\n', stream_) == EOF ||
      std::fflush(stream_) != 0)
    cannot_write(path_);
}

void LineLog::sync() {
  if (fdatasync(fileno(stream_)) != 0) cannot_write(path_);
}

void LineLog::clear() {
  if (ftruncate(fileno(stream_), 0) != 0) cannot_write(path_);
}

void write_file(const std::string& path, std::string_view bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

void check_writable(const std::string& path) {
  // Opening a pipe would end its reader.
  std::error_code error;
  if (!fs::is_fifo(path, error)) OutputFile{path};
}

void make_empty_folder(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  const bool empty = !error && fs::is_empty(path, error);
  if (error) throw UsageError("cannot create the folder {}: {}", path, error.message());
  if (!empty) throw UsageError("the folder {} is not empty", path);
}

}  // namespace opsweep
