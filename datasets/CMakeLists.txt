find_package(nlohmann_json REQUIRED)

opsweep_glob(sources datasets/*.cpp)
add_library(opsweep_datasets STATIC ${sources})
set_target_properties(opsweep_datasets PROPERTIES UNITY_BUILD_MODE GROUP)
target_include_directories(opsweep_datasets PUBLIC "${PROJECT_SOURCE_DIR}" "${OPSWEEP_GENERATED}")
target_link_libraries(opsweep_datasets PUBLIC opsweep fmt::fmt nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX)
opsweep_embed(opsweep_datasets datasets datasets/*.json)
