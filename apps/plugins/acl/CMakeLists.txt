if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  return()
endif()
find_library(ACL_LIBRARY arm_compute)
find_library(ACL_CORE_LIBRARY arm_compute_core)
# A kernel header that later releases made private: this plugin is written for 20.08.
find_path(ACL_INCLUDE_DIR arm_compute/core/NEON/kernels/NESoftmaxLayerKernel.h)
if(NOT (ACL_LIBRARY AND ACL_CORE_LIBRARY AND ACL_INCLUDE_DIR))
  return()
endif()

opsweep_plugin(acl PEER acl.cpp layers.cpp)
target_include_directories(opsweep_plugin_acl SYSTEM PRIVATE "${ACL_INCLUDE_DIR}")
target_link_libraries(opsweep_plugin_acl PRIVATE "${ACL_LIBRARY}" "${ACL_CORE_LIBRARY}")
