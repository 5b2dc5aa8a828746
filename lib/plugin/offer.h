// Which problems a plugin is asked about. One that meets a name that it has never heard of may take it for another, as
// in `if (fn is add) ... else multiply`, and so give a wrong result where it should refuse.
#pragma once

#include <opsweep/plugin.h>

#include "core/problem.h"

namespace opsweep::plugin {

/// The description of a version 1 plugin ends before the later members.
constexpr bool has_version_2(const opsweep_plugin& plugin) { return plugin.version >= 2; }

/// The problem as the plugin is to see it: where it knows only release 1, without the parameters that came later.
/// Throws NotOffered if the problem has anything that the plugin has not said that it knows.
Problem as_offered(const opsweep_plugin& plugin, Problem problem);

}  // namespace opsweep::plugin
