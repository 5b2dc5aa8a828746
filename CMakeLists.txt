cmake_minimum_required(VERSION 3.22)
project(opsweep VERSION 1.1.0 LANGUAGES C CXX
        DESCRIPTION "Conformance tests and benchmarks for neural-network kernels")

option(OPSWEEP_OPENCL "Build the OpenCL backend" ON)
option(OPSWEEP_PROGRAM "Build the program and its plugins" ${PROJECT_IS_TOP_LEVEL})
option(OPSWEEP_TESTS "Offer the `tests` target" OFF)
option(OPSWEEP_WERROR "Treat compiler warnings as errors" OFF)
set(OPSWEEP_X86_TARGETS all CACHE STRING
    "The x86 vector targets to build beside ssse3: all, native, or some of avx2;avx512;avx512_vnni")

include(GNUInstallDirs)
include(scripts/cmake/helpers.cmake)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
# Most of a small file's time goes on its headers, so each folder is compiled as one.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()

# Without contraction, inputs and references have the same bits on every platform.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
                    $<$<CXX_COMPILER_ID:GNU>:-Wno-psabi> $<$<BOOL:${OPSWEEP_WERROR}>:-Werror>)
# GCC 12 sees overlaps in std::string's operator+ that are not there.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>)

opsweep_require(fmt)
opsweep_require(OpenMP COMPONENTS CXX)
opsweep_operator_list()

add_subdirectory(lib)
if(OPSWEEP_PROGRAM)
  add_subdirectory(datasets)
  add_subdirectory(apps/opsweep)
  add_subdirectory(apps/plugins)
  add_subdirectory(apps/python)
  add_executable(marked_run EXCLUDE_FROM_ALL scripts/instruction_count/marked_run.cpp)
  target_link_libraries(marked_run PRIVATE opsweep_datasets)
  add_executable(compare_rules EXCLUDE_FROM_ALL scripts/evidence_table/compare_rules.cpp)
  target_link_libraries(compare_rules PRIVATE opsweep_app)
endif()
include(scripts/cmake/install.cmake)
if(OPSWEEP_TESTS)
  enable_testing()
  add_subdirectory(tests EXCLUDE_FROM_ALL)
endif()
