# Writes HEADER with the text of FILES. See opsweep_embed.
set(entries "")
foreach(path IN LISTS FILES)
  get_filename_component(name "${path}" NAME)
  file(READ "${path}" text)
  string(APPEND entries "    File{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE "${HEADER}" "#pragma once
#include <array>
#include <string_view>
namespace opsweep::embedded {
#ifndef OPSWEEP_EMBEDDED_FILE
#define OPSWEEP_EMBEDDED_FILE
struct File {
  std::string_view name;
  std::string_view text;
};
#endif
inline constexpr std::array ${NAME}{
${entries}};
}
")
