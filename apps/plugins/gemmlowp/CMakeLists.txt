find_path(GEMMLOWP_INCLUDE_DIR gemmlowp/internal/output.h)
if(NOT GEMMLOWP_INCLUDE_DIR)
  message(STATUS "The plugin gemmlowp is left out: its headers were not found")
  return()
endif()

opsweep_plugin(gemmlowp PEER gemmlowp.cpp)
target_include_directories(opsweep_plugin_gemmlowp SYSTEM PRIVATE "${GEMMLOWP_INCLUDE_DIR}")
target_link_libraries(opsweep_plugin_gemmlowp PRIVATE OpenMP::OpenMP_CXX)
# As its README asks. On x86 its output stages use SSE4.1 and nothing wider.
target_compile_options(opsweep_plugin_gemmlowp PRIVATE -O3 $<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},x86_64>:-msse4.1>)
