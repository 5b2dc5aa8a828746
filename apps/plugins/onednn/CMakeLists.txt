find_package(dnnl 3 CONFIG QUIET HINTS "${PROJECT_SOURCE_DIR}/build/peers/onednn")
if(NOT dnnl_FOUND OR CMAKE_CROSSCOMPILING)
  message(STATUS "The plugin onednn is left out: oneDNN 3 was not found for this target")
  return()
endif()

opsweep_plugin(onednn PEER onednn.cpp chain.cpp layers.cpp)
target_link_libraries(opsweep_plugin_onednn PRIVATE DNNL::dnnl)
opsweep_plugin_finds(onednn DNNL::dnnl)
# By its flag and not its path, since conda-forge has a libgomp too, and CMake would warn of the two.
target_link_options(opsweep_plugin_onednn PRIVATE ${OpenMP_CXX_FLAGS})

# conda-forge's build needs its own, newer C++ library, and a process keeps the first that it loads.
# A link beside libopsweep.so makes the program load that one.
get_filename_component(runtime "${dnnl_DIR}/../../libstdc++.so.6" ABSOLUTE)
if(EXISTS "${runtime}" AND NOT runtime MATCHES "^/usr/")
  file(MAKE_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
  file(CREATE_LINK "${runtime}" "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libstdc++.so.6" SYMBOLIC)
  # Installed, it goes where only our program looks.
  file(REAL_PATH "${runtime}" runtime)
  install(FILES "${runtime}" RENAME libstdc++.so.6 DESTINATION "${CMAKE_INSTALL_LIBDIR}/opsweep" COMPONENT peers)
endif()
