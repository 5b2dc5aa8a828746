find_package(GTest REQUIRED)

add_custom_target(tests)

function(opsweep_gtest name)
  add_executable(${name}_tests ${ARGN})
  target_link_libraries(${name}_tests PRIVATE opsweep_app opsweep_simd GTest::gtest_main)
  # Headers alone: the objects of these layers are in the library.
  target_include_directories(${name}_tests PRIVATE $<TARGET_PROPERTY:opsweep_registry,INTERFACE_INCLUDE_DIRECTORIES>)
  # Tests compile quicker this way, and spend their time in the library.
  target_compile_options(${name}_tests PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name}_tests)
  add_dependencies(tests ${name}_tests)
endfunction()

opsweep_glob(sources tests/unit/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(allocation|opencl_queue)_test\\.cpp$")
opsweep_gtest(unit ${sources})
# Highway includes this file again for each target.
set_source_files_properties(unit/simd_test.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON INCLUDE_DIRECTORIES "${CMAKE_CURRENT_SOURCE_DIR}")
# It replaces operator new for its whole program.
opsweep_gtest(allocation unit/allocation_test.cpp)
if(OPSWEEP_OPENCL AND NOT CMAKE_CROSSCOMPILING)
  find_package(OpenCL REQUIRED)
  opsweep_gtest(opencl_queue unit/opencl_queue_test.cpp)
  target_link_libraries(opencl_queue_tests PRIVATE OpenCL::OpenCL)
endif()

add_executable(api_v1 outside/api_v1.cpp)
target_link_libraries(api_v1 PRIVATE opsweep)
add_test(NAME api_v1 COMMAND api_v1)
add_dependencies(tests api_v1)

# Scripts and tests compile these themselves. They are named here so that clang-tidy knows how.
opsweep_glob(sources tests/fuzz/*.cpp tests/plugins/*.c scripts/instruction_count/*.c)
add_library(compiled_elsewhere OBJECT ${sources})
set_target_properties(compiled_elsewhere PROPERTIES UNITY_BUILD OFF)
target_link_libraries(compiled_elsewhere PRIVATE opsweep_app)

# The program as users run it. Each file is one CTest test.
if(NOT CMAKE_CROSSCOMPILING)
  find_program(OPSWEEP_PYTHON python3 HINTS /usr/bin REQUIRED DOC "A Python with pytest, numpy and jsonschema")
  opsweep_glob(suites tests/cli/test_*.py)
  foreach(suite IN LISTS suites)
    get_filename_component(name "${suite}" NAME_WE)
    add_test(NAME ${name} COMMAND "${OPSWEEP_PYTHON}" -m pytest -q -p no:cacheprovider "${suite}")
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "OPSWEEP=$<TARGET_FILE:opsweep_program>")
  endforeach()
endif()
