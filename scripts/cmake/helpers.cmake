set(OPSWEEP_GENERATED "${PROJECT_BINARY_DIR}/generated")

# Sources are found by folder, so that a new operator or command edits no build file.
function(opsweep_glob variable)
  list(TRANSFORM ARGN PREPEND "${PROJECT_SOURCE_DIR}/")
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${ARGN})
  foreach(file IN LISTS found)
    get_filename_component(folder "${file}" DIRECTORY)
    get_filename_component(folder "${folder}" NAME)
    set_source_files_properties("${file}" PROPERTIES UNITY_GROUP "${folder}")
  endforeach()
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

# Writes operator_list.h, whose OPSWEEP_OPERATORS(X) calls X with each line of operators.txt,
# and opsweep/opsweep.h, which includes the whole C++ API.
function(opsweep_operator_list)
  set(list_file "${PROJECT_SOURCE_DIR}/lib/registry/operators.txt")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${list_file}")
  file(STRINGS "${list_file}" names)
  list(JOIN names ") X(" calls)
  file(CONFIGURE OUTPUT "${OPSWEEP_GENERATED}/operator_list.h"
       CONTENT "#pragma once\n#define OPSWEEP_OPERATORS(X) X(${calls})\n")

  set(root "${PROJECT_SOURCE_DIR}/lib/include")
  file(GLOB_RECURSE headers RELATIVE "${root}" CONFIGURE_DEPENDS "${root}/*.h")
  list(REMOVE_ITEM headers opsweep/plugin.h)
  list(JOIN headers ">\n#include <" includes)
  file(CONFIGURE OUTPUT "${OPSWEEP_GENERATED}/include/opsweep/opsweep.h"
       CONTENT "#pragma once\n\n#include <${includes}>\n")
endfunction()

# Gives `target` embedded_NAME.h, in which opsweep::embedded::NAME is an array of {name, text}.
function(opsweep_embed target name)
  opsweep_glob(files ${ARGN})
  set(header "${OPSWEEP_GENERATED}/embedded_${name}.h")
  set(script "${PROJECT_SOURCE_DIR}/scripts/cmake/embed.cmake")
  add_custom_command(OUTPUT "${header}" DEPENDS ${files} "${script}" VERBATIM
    COMMAND "${CMAKE_COMMAND}" "-DNAME=${name}" "-DFILES=${files}" "-DHEADER=${header}" -P "${script}")
  target_sources(${target} PRIVATE "${header}")
endfunction()

# A plugin that `--backend NAME` finds beside the library. A PEER is installed as the component `peers`.
function(opsweep_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 given PEER "" "")
  set(component Unspecified)
  if(given_PEER)
    set(component peers)
  endif()
  add_library(opsweep_plugin_${name} MODULE ${given_UNPARSED_ARGUMENTS})
  target_include_directories(opsweep_plugin_${name} PRIVATE
    "${PROJECT_SOURCE_DIR}/lib/include" "${PROJECT_SOURCE_DIR}/apps/plugins")
  set_target_properties(opsweep_plugin_${name} PROPERTIES OUTPUT_NAME ${name} PREFIX ""
    LIBRARY_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/opsweep/plugins" INSTALL_RPATH "$ORIGIN/../.."
    INSTALL_RPATH_USE_LINK_PATH ON UNITY_BUILD_MODE BATCH)
  install(TARGETS opsweep_plugin_${name} LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}/opsweep/plugins"
          COMPONENT ${component})
endfunction()
