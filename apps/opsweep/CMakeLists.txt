opsweep_require(CLI11)
opsweep_require(pugixml)

# All but main, so that tests can link it.
opsweep_glob(sources apps/opsweep/*.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(opsweep_app STATIC ${sources})
set_target_properties(opsweep_app PROPERTIES UNITY_BUILD_MODE GROUP)
target_include_directories(opsweep_app PUBLIC . PRIVATE "${OPSWEEP_GENERATED}")
target_link_libraries(opsweep_app PUBLIC opsweep_datasets PRIVATE CLI11::CLI11 pugixml::pugixml)
opsweep_embed(opsweep_app datasets datasets/*.json)
opsweep_embed(opsweep_app page apps/opsweep/report/page/*)
# Flags are parsed once, and optimizing CLI11 would take longer than any kernel does to compile.
set_source_files_properties(commands/command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(opsweep_program main.cpp)
set_target_properties(opsweep_program PROPERTIES OUTPUT_NAME opsweep)
target_link_libraries(opsweep_program PRIVATE opsweep_app)
