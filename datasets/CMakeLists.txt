# Recipes register themselves, so their objects are linked whole, and not through an archive.
opsweep_layer(recipes datasets/recipes USES harness)

# What a program links in order to make and judge cases.
add_library(opsweep_datasets INTERFACE)
target_link_libraries(opsweep_datasets INTERFACE opsweep opsweep_harness $<TARGET_OBJECTS:opsweep_recipes>
  $<TARGET_OBJECTS:opsweep_harness> $<TARGET_OBJECTS:opsweep_harness_verdict> $<TARGET_OBJECTS:opsweep_support>)
