find_package(hwy REQUIRED)

# What a file needs in order to include neon/simd/simd.h.
add_library(opsweep_simd INTERFACE)
target_link_libraries(opsweep_simd INTERFACE hwy::hwy)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  # Without an SSSE3 baseline, GCC 12 falls back to a target of one lane.
  target_compile_options(opsweep_simd INTERFACE -mssse3)
  string(TOUPPER "${OPSWEEP_X86_TARGETS}" targets)
  list(TRANSFORM targets REPLACE "512" "3")
  list(TRANSFORM targets REPLACE "VNNI" "DL")
  list(PREPEND targets SSSE3)
  list(JOIN targets "|HWY_" targets)
  target_compile_definitions(opsweep_simd INTERFACE HWY_WANT_AVX3_DL HWY_COMPILE_ALL_ATTAINABLE
    "HWY_DISABLED_TARGETS=~(HWY_${targets})")
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  # The second turns off Highway's target attribute, which adds AES and keeps vectors out of std::array.
  target_compile_definitions(opsweep_simd INTERFACE HWY_COMPILE_ONLY_STATIC TOOLCHAIN_MISS_SYS_AUXV_H)
else()
  message(FATAL_ERROR "opsweep has kernels for x86-64 and AArch64, but not for ${CMAKE_SYSTEM_PROCESSOR}")
endif()

add_library(opsweep_private_headers INTERFACE)
target_include_directories(opsweep_private_headers INTERFACE
  "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/lib" "${PROJECT_SOURCE_DIR}/lib/include" "${OPSWEEP_GENERATED}")
target_link_libraries(opsweep_private_headers INTERFACE fmt::fmt)

# Kernels take longest to compile, so they come first.
opsweep_glob(kernel_sources neon/*.cpp)
add_library(opsweep_cpu OBJECT ${kernel_sources})
target_link_libraries(opsweep_cpu PRIVATE opsweep_private_headers opsweep_simd OpenMP::OpenMP_CXX)
# Highway includes each of these files anew for each target.
set_target_properties(opsweep_cpu PROPERTIES UNITY_BUILD OFF)

opsweep_glob(sources lib/core/*.cpp lib/ops/*.cpp lib/plugin/*.cpp lib/registry/*.cpp reference/*.cpp)
add_library(opsweep SHARED $<TARGET_OBJECTS:opsweep_cpu> ${sources})
add_library(opsweep::opsweep ALIAS opsweep)
set_target_properties(opsweep PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  UNITY_BUILD_MODE GROUP)
set_source_files_properties(registry/operators.cpp PROPERTIES COMPILE_DEFINITIONS OPSWEEP_VERSION="${PROJECT_VERSION}")
target_compile_features(opsweep PUBLIC cxx_std_20)
target_include_directories(opsweep PUBLIC
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" "$<BUILD_INTERFACE:${OPSWEEP_GENERATED}/include>"
  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_link_libraries(opsweep PRIVATE opsweep_private_headers hwy::hwy OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})

if(OPSWEEP_OPENCL)
  find_package(OpenCL REQUIRED)
  opsweep_glob(opencl_sources lib/opencl/*.cpp)
  list(FILTER opencl_sources EXCLUDE REGEX "/absent\\.cpp$")
  target_sources(opsweep PRIVATE ${opencl_sources})
  target_link_libraries(opsweep PRIVATE OpenCL::OpenCL)
  opsweep_embed(opsweep cl_kernels cl_kernels/*.cl)
else()
  target_sources(opsweep PRIVATE opencl/absent.cpp)
endif()
