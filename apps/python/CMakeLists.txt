# The Python package. Beside the library it is opsweep/python/opsweep, and in a wheel the library is inside it.
if(SKBUILD)
  set(package_from_library "..")
else()
  set(package_from_library opsweep/python/opsweep)
  install(DIRECTORY opsweep DESTINATION "${CMAKE_INSTALL_LIBDIR}/opsweep/python" PATTERN __pycache__ EXCLUDE)
  file(MAKE_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/opsweep/python")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/opsweep" "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${package_from_library}"
       SYMBOLIC)
endif()
target_compile_definitions(opsweep_app PRIVATE OPSWEEP_PACKAGE_FROM_LIBRARY="${package_from_library}")

set(shared_with_the_c_runner lib/harness/runner/guarded_memory.cpp lib/harness/runner/process_state.cpp
  lib/harness/timing/control.cpp neon/processor.cpp)
list(TRANSFORM shared_with_the_c_runner PREPEND "${PROJECT_SOURCE_DIR}/")
add_library(opsweep_python_support MODULE support.cpp ${shared_with_the_c_runner})
target_include_directories(opsweep_python_support PRIVATE "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/lib")
target_link_libraries(opsweep_python_support PRIVATE fmt::fmt-header-only)
target_link_options(opsweep_python_support PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)
set_target_properties(opsweep_python_support PROPERTIES OUTPUT_NAME python_support PREFIX ""
  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/opsweep")
install(TARGETS opsweep_python_support LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}/opsweep")
