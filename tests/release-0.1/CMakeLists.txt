# Programs written against Keel 0.1. Every later Keel must build and run them as they are.
cmake_minimum_required(VERSION 3.25)
project(keel_release_0_1 LANGUAGES CXX)

find_package(keel 0.1 REQUIRED)
find_package(GTest REQUIRED)

foreach(program custom_algorithm custom_policy custom_environment public_names)
  add_executable(${program} ${program}.cc)
  target_link_libraries(${program} PRIVATE keel::keel keel::heap_tracking)
  target_compile_options(${program} PRIVATE -g1)
endforeach()
target_link_libraries(public_names PRIVATE GTest::gtest_main)
