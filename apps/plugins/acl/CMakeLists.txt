if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  return()
endif()
find_library(ACL_LIBRARY arm_compute)
find_path(ACL_INCLUDE_DIR arm_compute/runtime/NEON/NEFunctions.h)
if(NOT (ACL_LIBRARY AND ACL_INCLUDE_DIR))
  message(STATUS "The plugin acl is left out: the Arm Compute Library was not found")
  return()
endif()

opsweep_plugin(acl PEER acl.cpp layers.cpp)
target_include_directories(opsweep_plugin_acl SYSTEM PRIVATE "${ACL_INCLUDE_DIR}")
target_link_libraries(opsweep_plugin_acl PRIVATE "${ACL_LIBRARY}")

# Releases before 23.08 have a second library beside the first.
get_filename_component(folder "${ACL_LIBRARY}" DIRECTORY)
if(EXISTS "${folder}/libarm_compute_core.so")
  target_link_libraries(opsweep_plugin_acl PRIVATE "${folder}/libarm_compute_core.so")
endif()
