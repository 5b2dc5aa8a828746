// Finding the user's Python, and the package that this program came with.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace opsweep {

/// The library that Python runners load.
std::filesystem::path python_support_library();
/// The folder of the package `opsweep`.
std::filesystem::path python_package();

/// Replaces this process by Python, which runs `main` of a module of that package, whatever else it has installed under
/// the package's name. The interpreter is $OPSWEEP_PYTHON, or else python3. Throws UsageError if it cannot be started.
[[noreturn]] void become_python(const std::string& module, const std::vector<std::string>& arguments);

}  // namespace opsweep
