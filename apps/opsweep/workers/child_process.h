#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace opsweep {

/// One end of a socket that carries lines of text.
class Channel {
 public:
  explicit Channel(int descriptor) : descriptor_(descriptor) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  [[nodiscard]] int descriptor() const { return descriptor_; }

  /// A closed other end is no error here: it shows when reading.
  void send(std::string line) const;
  void send_bytes(std::span<const std::byte> bytes) const;
  /// Waits for more bytes. False once the other end is closed.
  bool fill();
  /// A whole line that has already arrived.
  std::optional<std::string> take_line();
  /// Waits for a line. Empty once the other end is closed.
  std::optional<std::string> receive();
  /// Waits for so many bytes. False if the other end is closed before.
  bool receive_bytes(std::span<std::byte> bytes);

 private:
  int descriptor_;
  std::string pending_;
};

/// What ChildProcess::stop says of SIGKILL.
inline constexpr std::string_view killed_reason = "killed by SIGKILL";

/// A fork of this process, which cannot outlive it. Only children touch OpenCL, OpenMP or a plugin: their threads
/// would not survive a later fork.
class ChildProcess {
 public:
  explicit ChildProcess(const std::function<void(Channel&)>& body);
  /// Takes on a child that was started in another way.
  ChildProcess(pid_t pid, std::unique_ptr<Channel> channel) : pid_(pid), channel_(std::move(channel)) {}
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() { stop(); }

  [[nodiscard]] Channel& channel() { return *channel_; }

  /// Kills it if it still runs, and says how it ended: "killed by SIGSEGV".
  std::string stop();
  /// Whether it has ended. A process that it started may keep its socket open after that.
  [[nodiscard]] bool has_ended() const;

 private:
  pid_t pid_ = 0;
  std::unique_ptr<Channel> channel_;
};

/// The line that `body` gives in a child. Throws UsageError with the message of its exception, or if it dies or hangs.
std::string ask_child(std::string_view what, const std::function<std::string()>& body);

}  // namespace opsweep
