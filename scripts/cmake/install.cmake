# What `cmake --install` and CPack put in place. Every path is relative, so the tree can be moved.
include(CMakePackageConfigHelpers)

install(TARGETS opsweep EXPORT opsweep)
install(DIRECTORY lib/include/ "${OPSWEEP_GENERATED}/include/" TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/opsweep")
install(EXPORT opsweep NAMESPACE opsweep:: FILE opsweepConfig.cmake DESTINATION "${package_folder}")
write_basic_package_version_file(opsweepConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${PROJECT_BINARY_DIR}/opsweepConfigVersion.cmake" DESTINATION "${package_folder}")

file(RELATIVE_PATH lib_to_include "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(scripts/cmake/opsweep.pc.in opsweep.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/opsweep.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

if(NOT OPSWEEP_PROGRAM)
  return()
endif()

file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set_property(TARGET opsweep_program APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${bin_to_lib}" "$ORIGIN/${bin_to_lib}/opsweep")
if(SKBUILD)
  # A wheel carries every library but those of the C and C++ runtimes.
  set_property(TARGET opsweep APPEND PROPERTY INSTALL_RPATH "$ORIGIN")
  install(TARGETS opsweep_program opsweep RUNTIME_DEPENDENCY_SET carried)
  install(RUNTIME_DEPENDENCY_SET carried
    PRE_EXCLUDE_REGEXES "^(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+|opsweep))\\.so"
    DIRECTORIES "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
else()
  install(TARGETS opsweep_program)
endif()
install(DIRECTORY schemas cl_kernels DESTINATION "${CMAKE_INSTALL_DATADIR}/opsweep")
install(FILES apps/plugins/example/example.c apps/python/examples/triton_softmax.py
        DESTINATION "${CMAKE_INSTALL_DATADIR}/opsweep")
install(FILES scripts/completion.bash RENAME opsweep DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The opsweep authors")
  set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Judges OpenCL and vector CPU kernels against references, and times them.")
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "pocl-opencl-icd | opencl-icd")
  # Without the peers' plugins, which would make the package depend on each peer.
  set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};opsweep;Unspecified;/")
  include(CPack)
endif()
