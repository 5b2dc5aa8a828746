opsweep_glob(sources apps/plugins/faults/*.cpp)
opsweep_plugin(faults ${sources})
target_link_libraries(opsweep_plugin_faults PRIVATE opsweep)
# Many small functions that run on small cases: inlining them is all that pays.
target_compile_options(opsweep_plugin_faults PRIVATE -O1)
