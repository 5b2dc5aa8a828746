opsweep_plugin(example example.c)
target_link_libraries(opsweep_plugin_example PRIVATE m)
