# The layers, from the bottom up. docs/contributing.md says what each holds.
include("${PROJECT_SOURCE_DIR}/scripts/cmake/simd.cmake")

opsweep_layer(core lib/core)
target_include_directories(opsweep_core PUBLIC include "${OPSWEEP_GENERATED}/include")
target_link_libraries(opsweep_core PUBLIC fmt::fmt)
target_compile_definitions(opsweep_core PRIVATE OPSWEEP_VERSION="${PROJECT_VERSION}")

opsweep_layer(ops lib/ops USES core)

# Side by side: an oracle that shares arithmetic with a kernel proves nothing.
opsweep_layer(neon neon USES ops)
target_link_libraries(opsweep_neon PRIVATE opsweep_simd OpenMP::OpenMP_CXX)
# Highway includes each of these files anew for each target.
set_target_properties(opsweep_neon PROPERTIES UNITY_BUILD OFF)
# GCC's scheduling before registers are allocated hoists the loads of an unrolled tile, and then spills its sums.
set_source_files_properties(../neon/product.cpp ../neon/scaled_product.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
# Optimizing the sanitizers' checks in these unrolled loops takes minutes a file, and finds nothing more.
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize=address,undefined")
  target_compile_options(opsweep_neon PRIVATE -O0)
endif()

opsweep_layer(reference reference USES ops)
target_link_libraries(opsweep_reference PRIVATE OpenMP::OpenMP_CXX)

opsweep_layer(plugin lib/plugin USES ops)

if(OPSWEEP_OPENCL)
  opsweep_require(OpenCL)
  find_path(OPSWEEP_CLHPP CL/opencl.hpp HINTS ${OpenCL_INCLUDE_DIRS})
  if(NOT OPSWEEP_CLHPP)
    message(FATAL_ERROR "opsweep needs CL/opencl.hpp: install opencl-clhpp-headers, or from conda-forge clhpp")
  endif()
  opsweep_layer(opencl lib/opencl USES ops)
  set_source_files_properties(opencl/absent.cpp PROPERTIES HEADER_FILE_ONLY ON)
  target_link_libraries(opsweep_opencl PRIVATE OpenCL::OpenCL)
  opsweep_embed(opsweep_opencl cl_kernels cl_kernels/*.cl)
else()
  opsweep_layer(opencl lib/opencl SOURCES lib/opencl/absent.cpp USES ops)
endif()

opsweep_layer(registry lib/registry USES neon reference plugin opencl)

# The one part of the harness that is in the library too, behind opsweep/judge.h. It sees no JSON.
opsweep_layer(harness/verdict lib/harness/verdict USES core)

add_library(opsweep SHARED)
add_library(opsweep::opsweep ALIAS opsweep)
set_target_properties(opsweep PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_compile_features(opsweep PUBLIC cxx_std_20)
target_include_directories(opsweep PUBLIC
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" "$<BUILD_INTERFACE:${OPSWEEP_GENERATED}/include>"
  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_link_libraries(opsweep PRIVATE opsweep_neon opsweep_opencl opsweep_reference opsweep_plugin opsweep_registry
  opsweep_ops opsweep_core opsweep_harness_verdict ${CMAKE_DL_LIBS})

if(NOT OPSWEEP_PROGRAM)
  return()
endif()
opsweep_require(benchmark)
opsweep_require(nlohmann_json)

opsweep_layer(support lib/support USES core)
target_link_libraries(opsweep_support PUBLIC nlohmann_json::nlohmann_json)

opsweep_layer(harness lib/harness USES support
  SOURCES lib/harness/cases/*.cpp lib/harness/probes/*.cpp lib/harness/runner/*.cpp lib/harness/timing/*.cpp
    lib/harness/trial/*.cpp lib/harness/case_run/*.cpp lib/harness/host_tensor.cpp lib/harness/pipeline.cpp)
target_link_libraries(opsweep_harness PUBLIC OpenMP::OpenMP_CXX PRIVATE benchmark::benchmark)
