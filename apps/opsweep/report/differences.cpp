#include "report/differences.h"

#include <algorithm>

#include "report/report_json.h"
#include "support/text.h"

namespace opsweep {
namespace {

std::string backend_names(const Context& context) {
  std::vector<std::string> names = names_of(context.backends);
  std::ranges::sort(names);
  return join(names, ",");
}

/// An emulator may give the name of the core that it imitates.
std::string device_of(const BackendInfo& backend) { return backend.device + (backend.emulated ? " (emulated)" : ""); }

}  // namespace

std::vector<Difference> differences(const Context& before, const Context& after) {
  std::vector<Difference> found;
  const auto check = [&](Aspect aspect, const std::string& what, const auto& was, const auto& is,
                         const std::string& backend = "") {
    // One side may have been through a file.
    const auto shown = [](const auto& value) { return to_text(value); };
    if (shown(was) == shown(is)) return;
    found.push_back({aspect, backend.empty() ? what : backend,
                     fmt::format("the {} was {} and is {}", what, shown(was), shown(is))});
  };
  const auto part = [](const Shard& shard) { return fmt::format("{}/{}", shard.index, shard.count); };

  check(Aspect::method, "command", before.action, after.action);
  check(Aspect::method, "seed", before.seed, after.seed);
  check(Aspect::method, "tolerance", before.tolerance, after.tolerance);
  const auto arithmetic = [](const Context& context) {
    return context.arithmetic.empty() ? "as declared" : context.arithmetic;
  };
  check(Aspect::method, "arithmetic", arithmetic(before), arithmetic(after));
  check(Aspect::method, "variant", before.variant, after.variant);
  check(Aspect::method, "thread count", before.threads, after.threads);
  check(Aspect::method, "repeat count", before.repeat, after.repeat);
  check(Aspect::method, "cache", before.cache, after.cache);
  check(Aspect::method, "setting of --require-support", before.require_support, after.require_support);
  check(Aspect::cases, "selection", before.selection, after.selection);
  check(Aspect::cases, "list of backends", backend_names(before), backend_names(after));
  check(Aspect::shard, "shard", part(before.shard), part(after.shard));
  check(Aspect::build, "version", before.version, after.version);
  for (const auto& [file, digest] : before.build) {
    if (const auto other = after.build.find(file); other != after.build.end())
      check(Aspect::build, fmt::format("build ({})", file), digest, other->second);
  }
  for (const BackendInfo& was : before.backends) {
    const BackendInfo* is = after.backend(was.name);
    if (is == nullptr) continue;
    check(Aspect::device, "device of " + was.name, device_of(was), device_of(*is), was.name);
    check(Aspect::driver, "driver of " + was.name, was.driver, is->driver, was.name);
  }
  check(Aspect::host, "number of cores", before.host.cores, after.host.cores);
  check(Aspect::host, "governor", before.host.governor, after.host.governor);
  return found;
}

bool is_allowed(const Difference& device_change, const std::vector<std::string>& allowed_backends) {
  return std::ranges::any_of(allowed_backends, [&](const std::string& name) {
    return lower_case(name) == "all" || lower_case(name) == lower_case(device_change.subject);
  });
}

}  // namespace opsweep
