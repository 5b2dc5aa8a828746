# A user's project. With OPSWEEP_GIT_URL it builds opsweep itself; otherwise it finds an installed one.
cmake_minimum_required(VERSION 3.22)
project(outside CXX)

if(OPSWEEP_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(opsweep GIT_REPOSITORY "${OPSWEEP_GIT_URL}" GIT_TAG "${OPSWEEP_GIT_TAG}")
  FetchContent_MakeAvailable(opsweep)
else()
  find_package(opsweep 1 REQUIRED)
endif()

add_executable(api_v1 api_v1.cpp)
target_link_libraries(api_v1 PRIVATE opsweep::opsweep)
