#include "workers/child_process.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <utility>

#include "support/usage_error.h"

namespace opsweep {
namespace {

[[noreturn]] void become_child(pid_t parent, int descriptor, const std::function<void(Channel&)>& body) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  // Signals to the whole job are the parent's to handle: a worker that died of one would look like a crash.
  std::signal(SIGINT, SIG_IGN);
  std::signal(SIGTERM, SIG_IGN);
  // A sweep of a crashing driver would fill the disk with cores.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  // What a driver or a plugin prints must not end up in a report on the standard output.
  dup2(STDERR_FILENO, STDOUT_FILENO);
  Channel channel(descriptor);
  body(channel);
  std::fflush(stdout);
  _exit(0);
}

}  // namespace

Channel::~Channel() { close(descriptor_); }

void Channel::send(std::string line) const {
  line += '\n';
  send_bytes(std::as_bytes(std::span(line)));
}

void Channel::send_bytes(std::span<const std::byte> bytes) const {
  for (std::span<const std::byte> rest = bytes; !rest.empty();) {
    const ssize_t sent = ::send(descriptor_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    if (sent > 0) rest = rest.subspan(static_cast<std::size_t>(sent));
  }
}

bool Channel::fill() {
  std::array<char, 16384> chunk;
  const ssize_t count = read(descriptor_, chunk.data(), chunk.size());
  if (count > 0) pending_.append(chunk.data(), static_cast<std::size_t>(count));
  return count > 0 || (count < 0 && errno == EINTR);
}

std::optional<std::string> Channel::take_line() {
  const std::size_t end = pending_.find('\n');
  if (end == std::string::npos) return std::nullopt;
  std::string line = pending_.substr(0, end);
  pending_.erase(0, end + 1);
  return line;
}

std::optional<std::string> Channel::receive() {
  std::optional<std::string> line = take_line();
  while (!line && fill()) line = take_line();
  return line;
}

bool Channel::receive_bytes(std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    if (pending_.empty() && !fill()) return false;
    const std::size_t count = pending_.copy(reinterpret_cast<char*>(bytes.data()), bytes.size());
    pending_.erase(0, count);
    bytes = bytes.subspan(count);
  }
  return true;
}

ChildProcess::ChildProcess(const std::function<void(Channel&)>& body) {
  std::array<int, 2> ends{};
  const pid_t parent = getpid();
  std::fflush(nullptr);
  std::signal(SIGCHLD, SIG_DFL);  // If a launcher left it ignored, no child would have a status.
  pid_ = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0 ? fork() : -1;
  if (pid_ < 0) throw UsageError("cannot start a worker process: {}", std::strerror(errno));
  close(ends.at(pid_ == 0 ? 0 : 1));
  if (pid_ == 0) become_child(parent, ends[1], body);
  channel_ = std::make_unique<Channel>(ends[0]);
}

std::string ChildProcess::stop() {
  if (pid_ <= 0) return "";
  // A process that is already on its way out keeps its own status.
  kill(pid_, SIGKILL);
  int status = 0;
  // One that is stuck inside a driver cannot die until the driver lets go, and the sweep must not wait for that.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (!has_ended() && std::chrono::steady_clock::now() < deadline) usleep(200);
  if (waitpid(std::exchange(pid_, 0), &status, WNOHANG) <= 0) return "stuck in the kernel";
  if (!WIFSIGNALED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  const char* name = sigabbrev_np(WTERMSIG(status));
  return name != nullptr ? fmt::format("killed by SIG{}", name) : fmt::format("killed by signal {}", WTERMSIG(status));
}

bool ChildProcess::has_ended() const {
  siginfo_t info{};
  return waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0;
}

std::string ask_child(std::string_view what, const std::function<std::string()>& body) {
  constexpr int patience_seconds = 120;
  ChildProcess child([&](Channel& channel) {
    // A message may hold newlines, so they travel as carriage returns.
    std::string answer;
    try {
      answer = "+" + body();
    } catch (const std::exception& error) {
      answer = std::string("-") + error.what();
    }
    std::ranges::replace(answer, '\n', '\r');
    channel.send(answer);
  });
  pollfd waiting{child.channel().descriptor(), POLLIN, 0};
  if (poll(&waiting, 1, 1000 * patience_seconds) == 0)
    throw UsageError("{} did not finish in {} s", what, patience_seconds);
  std::optional<std::string> answer = child.channel().receive();
  if (!answer) throw UsageError("{} crashed: {}", what, child.stop());
  std::ranges::replace(*answer, '\r', '\n');
  if (!answer->starts_with('+')) throw UsageError("{}", answer->substr(1));
  return answer->substr(1);
}

}  // namespace opsweep
