# The AArch64 packages cannot be installed beside the host's, so scripts/install-peers unpacks them.
set(unpacked "${PROJECT_SOURCE_DIR}/build/peers/${CMAKE_SYSTEM_PROCESSOR}/usr")
find_library(XNNPACK_LIBRARY XNNPACK HINTS "${unpacked}/lib/${CMAKE_LIBRARY_ARCHITECTURE}")
find_library(PTHREADPOOL_LIBRARY pthreadpool HINTS "${unpacked}/lib/${CMAKE_LIBRARY_ARCHITECTURE}")
find_library(CPUINFO_LIBRARY cpuinfo HINTS "${unpacked}/lib/${CMAKE_LIBRARY_ARCHITECTURE}")
find_path(XNNPACK_INCLUDE_DIR xnnpack.h HINTS "${unpacked}/include")
if(NOT (XNNPACK_LIBRARY AND PTHREADPOOL_LIBRARY AND CPUINFO_LIBRARY AND XNNPACK_INCLUDE_DIR))
  return()
endif()

# XNNPACK has no version number, and later ones changed every signature.
file(STRINGS "${XNNPACK_INCLUDE_DIR}/xnnpack.h" known_api REGEX "xnn_create_convolution2d_nhwc_qc8")
file(STRINGS "${XNNPACK_INCLUDE_DIR}/xnnpack.h" later_api REGEX "xnn_caches_t|xnn_weights_cache_t")
if(NOT known_api OR later_api)
  message(STATUS "The plugin xnnpack is left out: it needs XNNPACK of February 2022, as in Debian 12")
  return()
endif()

opsweep_plugin(xnnpack PEER xnnpack.cpp unary.cpp layers.cpp)
target_include_directories(opsweep_plugin_xnnpack SYSTEM PRIVATE "${XNNPACK_INCLUDE_DIR}")
target_link_libraries(opsweep_plugin_xnnpack PRIVATE
  -Wl,--no-as-needed "${XNNPACK_LIBRARY}" "${PTHREADPOOL_LIBRARY}" "${CPUINFO_LIBRARY}")
