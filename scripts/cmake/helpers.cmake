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

# A layer is an object library that sees its own headers, as "NAME/header.h", and those of the layers that it USES.
# Its include folder holds nothing but a link to its sources, so that any other include fails to compile.
function(opsweep_layer name folder)
  cmake_parse_arguments(PARSE_ARGV 2 given "" "" "SOURCES;USES")
  if(NOT given_SOURCES)
    set(given_SOURCES "${folder}/*.cpp")
  endif()
  opsweep_glob(sources ${given_SOURCES})
  string(MAKE_C_IDENTIFIER "${name}" identifier)
  set(target opsweep_${identifier})
  add_library(${target} OBJECT ${sources})
  set(headers "${PROJECT_BINARY_DIR}/layers/${identifier}")
  get_filename_component(parent "${headers}/${name}" DIRECTORY)
  file(MAKE_DIRECTORY "${parent}")
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${headers}/${name}" SYMBOLIC)
  target_include_directories(${target} PUBLIC "${headers}" PRIVATE "${OPSWEEP_GENERATED}")
  list(TRANSFORM given_USES PREPEND opsweep_)
  target_link_libraries(${target} PUBLIC ${given_USES})
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
endfunction()

# Writes operator_list.h from operators.txt: OPSWEEP_OPERATORS(X) calls X with each operator, and OPSWEEP_CPU_OPERATORS
# and OPSWEEP_CL_OPERATORS with those that have such kernels. Also writes opsweep/opsweep.h, the whole C++ API.
function(opsweep_operator_list)
  set(list_file "${PROJECT_SOURCE_DIR}/lib/registry/operators.txt")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${list_file}")
  file(STRINGS "${list_file}" lines REGEX "^[^#]")
  set(all "#define OPSWEEP_OPERATORS(X)")
  set(cpu "#define OPSWEEP_CPU_OPERATORS(X)")
  set(cl "#define OPSWEEP_CL_OPERATORS(X)")
  foreach(line IN LISTS lines)
    separate_arguments(backends UNIX_COMMAND "${line}")
    list(POP_FRONT backends name)
    foreach(backend IN LISTS backends ITEMS all)
      if(NOT backend MATCHES "^(all|cpu|cl)$")
        message(FATAL_ERROR "${list_file}: ${name} names the backend ${backend} (use cpu or cl)")
      endif()
      string(APPEND ${backend} " X(${name})")
    endforeach()
  endforeach()
  file(CONFIGURE OUTPUT "${OPSWEEP_GENERATED}/operator_list.h" CONTENT "#pragma once\n${all}\n${cpu}\n${cl}\n")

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

# CMake leaves folders within the checkout out of an installed file's search path, and the peers may be in one.
function(opsweep_plugin_finds name library)
  set_property(TARGET opsweep_plugin_${name} APPEND PROPERTY INSTALL_RPATH "$<TARGET_FILE_DIR:${library}>")
endfunction()

# Finds a package that the build cannot do without, or says what to install.
macro(opsweep_require package)
  find_package(${package} QUIET ${ARGN})
  if(NOT ${package}_FOUND)
    message(FATAL_ERROR "opsweep needs the library ${package}, with its headers. These bring all that it needs:
  apt install g++ libhwy-dev libfmt-dev libcli11-dev nlohmann-json3-dev libpugixml-dev libbenchmark-dev ocl-icd-opencl-dev opencl-clhpp-headers
  conda install -c conda-forge cxx-compiler libhwy fmt cli11 nlohmann_json pugixml benchmark ocl-icd clhpp")
  endif()
endmacro()
