# Each folder is a plugin, and builds itself only where its library is found.
file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
if(SKBUILD)  # A wheel would depend on each peer's library.
  list(FILTER folders INCLUDE REGEX "/(example|faults)/")
endif()
foreach(list_file IN LISTS folders)
  get_filename_component(folder "${list_file}" DIRECTORY)
  add_subdirectory("${folder}")
endforeach()
