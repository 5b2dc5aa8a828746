#include "python/interpreter.h"

#include <dlfcn.h>
#include <opsweep/operation.h>
#include <unistd.h>

#include <cstring>

#include "support/usage_error.h"

namespace opsweep {
namespace {

std::filesystem::path library_folder() {
  Dl_info library{};
  dladdr(version().data(), &library);
  return std::filesystem::absolute(library.dli_fname).parent_path();
}

}  // namespace

std::filesystem::path python_support_library() { return library_folder() / "opsweep/python_support.so"; }

std::filesystem::path python_package() { return (library_folder() / OPSWEEP_PACKAGE_FROM_LIBRARY).lexically_normal(); }

void become_python(const std::string& module, const std::vector<std::string>& arguments) {
  const char* chosen = std::getenv("OPSWEEP_PYTHON");
  std::vector<std::string> words{chosen != nullptr && *chosen != '\0' ? chosen : "python3",
                                 python_package() / "_start.py", module};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  execvp(pointers[0], pointers.data());
  throw UsageError("cannot start {}: {} (OPSWEEP_PYTHON names the interpreter)", words[0], std::strerror(errno));
}

}  // namespace opsweep
