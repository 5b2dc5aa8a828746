find_package(ggml CONFIG QUIET HINTS "${PROJECT_SOURCE_DIR}/build/peers/ggml")
if(NOT ggml_FOUND OR CMAKE_CROSSCOMPILING)
  message(STATUS "The plugin ggml is left out: ggml was not found for this target")
  return()
endif()

opsweep_plugin(ggml PEER ggml.cpp graph.cpp operators.cpp)
target_link_libraries(opsweep_plugin_ggml PRIVATE ggml::ggml ggml::ggml-base)
opsweep_plugin_finds(ggml ggml::ggml)
