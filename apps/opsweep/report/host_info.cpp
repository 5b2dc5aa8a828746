#include "report/host_info.h"

#include <fmt/core.h>
#include <sched.h>
#include <sys/utsname.h>

#include <ctime>
#include <fstream>
#include <set>

#include "support/text.h"

namespace opsweep {
namespace {

cpu_set_t usable_set() {
  cpu_set_t set{};
  sched_getaffinity(0, sizeof set, &set);
  return set;
}

std::string governors() {
  const cpu_set_t set = usable_set();
  std::set<std::string> found;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    std::string name;
    if (CPU_ISSET(core, &set))
      std::ifstream(fmt::format("/sys/devices/system/cpu/cpu{}/cpufreq/scaling_governor", core)) >> name;
    if (!name.empty()) found.insert(name);
  }
  return join({found.begin(), found.end()}, ",");
}

}  // namespace

HostInfo describe_host() {
  utsname system{};
  uname(&system);
  return {.name = system.nodename,
          .system = fmt::format("{} {}", system.sysname, system.release),
          .arch = system.machine,
          .cpu = Backend::open("cpu").info().device,
          .cores = static_cast<std::uint64_t>(usable_cores()),
          .governor = governors()};
}

int usable_cores() {
  const cpu_set_t set = usable_set();
  return std::max(CPU_COUNT(&set), 1);
}

std::string utc_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&now, &parts))};
}

}  // namespace opsweep
