# A project of its own, to copy. It builds against an installed Keel, or with
# -DKEEL_GIT_URL=... against one that CMake fetches.
cmake_minimum_required(VERSION 3.25)
project(keel_examples LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

if(KEEL_GIT_URL)
  set(KEEL_GIT_TAG main CACHE STRING "The branch, tag or commit to fetch")
  include(FetchContent)
  FetchContent_Declare(keel GIT_REPOSITORY ${KEEL_GIT_URL} GIT_TAG ${KEEL_GIT_TAG})
  FetchContent_MakeAvailable(keel)
else()
  find_package(keel REQUIRED)
endif()

foreach(example custom_algorithm custom_policy custom_environment custom_mujoco_task penalised_trpo)
  add_executable(${example} ${example}.cc)
  target_link_libraries(${example} PRIVATE keel::keel)
  target_compile_options(${example} PRIVATE -g1)  # So that `memcheck` can name lines.
endforeach()
target_link_libraries(custom_mujoco_task PRIVATE keel::mujoco)
