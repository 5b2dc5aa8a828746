#include "io/files.h"

#include <unistd.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <memory>
#include <utility>

#include "datasets/core/usage_error.h"

namespace opsweep {

namespace fs = std::filesystem;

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

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  if (path_ == "-") {
    stream_ = stdout;
    return;
  }
  std::error_code error;
  if (!fs::exists(path_, error) || fs::is_regular_file(path_, error)) {
    // A link stays a link.
    target_ = fs::is_symlink(path_, error) ? fs::weakly_canonical(path_, error).string() : path_;
    draft_ = fmt::format("{}.{}.tmp", target_, getpid());
  }
  stream_ = std::fopen((draft_.empty() ? path_ : draft_).c_str(), "wbe");
  if (stream_ == nullptr) fail();
}

OutputFile::~OutputFile() {
  if (stream_ != nullptr && stream_ != stdout) std::fclose(stream_);
  if (!draft_.empty()) std::remove(draft_.c_str());
}

void OutputFile::fail() const { throw UsageError("cannot write {}: {}", path_, std::strerror(errno)); }

void OutputFile::write(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stream_) != bytes.size()) fail();
}

void OutputFile::commit(bool durable) {
  if (std::fflush(stream_) != 0) fail();
  if (draft_.empty()) return;
  if (durable && fsync(fileno(stream_)) != 0) fail();
  if (std::fclose(std::exchange(stream_, nullptr)) != 0 || std::rename(draft_.c_str(), target_.c_str()) != 0) fail();
  draft_.clear();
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
