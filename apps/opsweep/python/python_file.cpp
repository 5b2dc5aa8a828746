#include "python/python_file.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>
#include <map>

#include "harness/cases/keys.h"
#include "python/interpreter.h"
#include "python/user_operator.h"
#include "support/json.h"
#include "support/text.h"

namespace opsweep {
namespace {

namespace fs = std::filesystem;

/// The text of --threads. The libraries under NumPy and PyTorch size their thread pools as they load.
std::string& threads_for_python() {
  static std::string threads = "1";
  return threads;
}

std::vector<std::string> values_of_flag(const std::vector<std::string>& words, std::string_view flag) {
  std::vector<std::string> values;
  for (std::size_t i = 0; i < words.size() && words[i] != "--"; ++i) {
    const std::size_t equals = words[i].find('=');
    if (lower_case(words[i].substr(0, equals)) != flag) continue;
    if (equals != std::string::npos) {
      values.push_back(words[i].substr(equals + 1));
    } else if (i + 1 < words.size()) {
      values.push_back(words[++i]);
    }
  }
  return values;
}

/// All that a kernel of this operator can ask for by name.
std::vector<std::string> argument_names(const OperatorInfo& op) {
  std::vector<std::string> names = names_of(op.inputs);
  for (const ParamSpec& spec : op.params) {
    if (std::ranges::find(names, spec.name) == names.end()) names.push_back(spec.name);
  }
  names.insert(names.end(), {"out", "dtype", "shape", "qinfo", "threads"});
  return names;
}

bool describes_a_tensor(std::string_view name, const OperatorInfo& op) {
  const std::string_view tensor = name.substr(0, name.rfind('_'));
  const std::string_view field = name.substr(tensor.size());
  return (field == "_dtype" || field == "_shape" || field == "_qinfo") &&
         (tensor == "out" || std::ranges::count(op.inputs, tensor, &InputSpec::name) > 0);
}

void check_signature(const Json& kernel, const OperatorInfo& op) {
  const std::vector<std::string> known = argument_names(op);
  for (const std::string name : kernel.at("required")) {
    if (std::ranges::count(known, name) > 0 || describes_a_tensor(name, op)) continue;
    throw UsageError("{} has no input or parameter {} (it has: {}){}", op.name, in_quotes(name), join(known, ", "),
                     suggestion(name, known));
  }
  if (kernel.at("may_name_more")) return;
  const std::vector<std::string> named = kernel.at("names");
  for (const InputSpec& input : op.inputs) {
    if (input.enabled_by.empty() && std::ranges::count(named, input.name) == 0)
      throw UsageError("the function does not take {}, which is an input of {}", in_quotes(input.name), op.name);
  }
}

}  // namespace

std::vector<std::string> python_peer_names() {
  std::vector<std::string> names;
  std::error_code no_folder;
  for (const auto& entry : fs::directory_iterator(python_package() / "peers", no_folder)) {
    const std::string name = entry.path().stem();
    if (entry.path().extension() == ".py" && !name.starts_with('_')) names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

std::string python_peer(std::string_view name) {
  if (std::ranges::count(python_peer_names(), name) == 0) return "";
  return python_package() / "peers" / (std::string(name) + ".py");
}

void load_python_plugins(const std::vector<std::string>& words) {
  for (const std::string& threads : values_of_flag(words, "--threads")) threads_for_python() = threads;
  for (const std::string& file : values_of_flag(words, "--plugin")) {
    if (is_python_file(file)) PythonFile::at(file);
  }
}

PythonFile& PythonFile::at(const std::string& path) {
  static std::map<fs::path, PythonFile> loaded;
  return loaded.try_emplace(fs::absolute(path).lexically_normal(), path).first->second;
}

PythonFile::PythonFile(const std::string& path) : path_(path) {
  // The launcher forks twice for a runner, which then falls to this process.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  launcher_ = std::make_unique<ChildProcess>([&](Channel& channel) {
    fcntl(channel.descriptor(), F_SETFD, 0);
    try {
      become_python("_serve.launcher",
                    {std::to_string(channel.descriptor()), path, threads_for_python(), python_support_library()});
    } catch (const UsageError& error) {
      channel.send(to_text({{"error", error.what()}}));
    }
  });
  const std::optional<std::string> line = launcher_->channel().receive();
  if (!line) throw UsageError("loading {} crashed: {}", path, launcher_->stop());
  const Json contents = Json::parse(*line);
  if (contents.contains("error")) throw UsageError("{}", contents["error"].get<std::string>());
  contents.at("sources").get_to(sources_);
  for (const Json& op : contents.at("operators"))
    at_place(op.at("place").get<std::string>(), [&] { register_user_operator(*this, op); });
  for (const Json& kernel : contents.at("kernels"))
    at_place(kernel.at("place").get<std::string>(), [&] { take_kernel(kernel); });
}

void PythonFile::take_kernel(const Json& kernel) {
  const std::string op = kernel.at("op");
  if (const std::string& known = operator_keys(op).name; known != op) throw UsageError("write {} as {}", op, known);
  check_signature(kernel, operator_info(op));
  for (const std::string type : kernel.at("dtypes"))
    match_name(type, operator_keys(op).key("dtype").choices, "opsweep", "type");
  try {
    parse_arithmetic(kernel.at("arithmetic").get<std::string>());
  } catch (const InvalidArgument& error) {
    throw UsageError("arithmetic: {}", error.what());
  }
  if (std::ranges::count(operators_, op) == 0) operators_.push_back(op);
}

std::unique_ptr<Channel> PythonFile::request_process(std::optional<int> shared_file) const {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw UsageError("cannot start a process for {}: {}", path_, std::strerror(errno));
  auto own_end = std::make_unique<Channel>(ends[0]);
  const Channel other_end(ends[1]);
  const std::array<int, 2> passed{ends[1], shared_file.value_or(-1)};
  const std::size_t passed_bytes = (shared_file ? 2 : 1) * sizeof(int);

  // One byte with the descriptors, so that the requests of several processes cannot mix.
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof passed)> control{};
  msghdr message{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = CMSG_SPACE(passed_bytes)};
  const cmsghdr header{.cmsg_len = CMSG_LEN(passed_bytes), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(control.data(), &header, sizeof header);
  std::memcpy(&control.at(CMSG_LEN(0)), passed.data(), passed_bytes);
  // If it fails, the channel is closed at its other end, which every caller handles.
  sendmsg(launcher_->channel().descriptor(), &message, MSG_NOSIGNAL);
  return own_end;
}

std::unique_ptr<ChildProcess> PythonFile::start_runner(int shared_file) const {
  std::unique_ptr<Channel> channel = request_process(shared_file);
  const std::optional<std::string> pid = channel->receive();
  if (!pid) throw UsageError("the process that loaded {} is gone: {}", path_, launcher_->stop());
  return std::make_unique<ChildProcess>(std::stoi(*pid), std::move(channel));
}

std::unique_ptr<Channel> PythonFile::start_reference() const { return request_process(std::nullopt); }

}  // namespace opsweep
