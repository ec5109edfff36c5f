option(KEEL_ONLY_CUDA_TESTS "Build only the tests that need a GPU" OFF)
find_package(GTest REQUIRED)
include(GoogleTest)

# The checkout's path is in an object of its own, so that the others are the same in every clone.
add_library(keel_source_path STATIC support/source_path.cc)
keel_target(keel_source_path)
target_include_directories(keel_source_path PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(keel_source_path PRIVATE KEEL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

function(keel_test_target name)
  keel_target(${name})
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  # The work is in the library, and unoptimised tests compile in a third of the time.
  target_compile_options(${name} PRIVATE -O0)
  target_compile_definitions(${name} PRIVATE $<$<BOOL:${cpptrace_FOUND}>:KEEL_HAVE_CPPTRACE>)
  target_link_libraries(${name} PRIVATE GTest::gmock keel_source_path)
endfunction()

function(keel_test_program name)
  add_executable(${name} ${ARGN})
  keel_test_target(${name})
endfunction()

# The same tests run on each device. A program's main adds its own.
keel_sources(device_tests devices)
add_library(keel_device_tests OBJECT ${device_tests})
keel_test_target(keel_device_tests)
target_link_libraries(keel_device_tests PRIVATE keel nlohmann_json::nlohmann_json)
keel_test_program(keel_cuda_tests support/cuda_main.cc)
target_link_libraries(keel_cuda_tests PRIVATE keel_device_tests keel keel::heap_tracking)
gtest_discover_tests(keel_cuda_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 120
                     PROPERTIES LABELS cuda)
if(KEEL_ONLY_CUDA_TESTS)
  return()
endif()

find_package(rapidcheck REQUIRED)
keel_sources(base_tests core envs io samplers settings)
keel_test_program(keel_base_tests ${base_tests})
target_link_libraries(keel_base_tests PRIVATE keel_base GTest::gtest_main rapidcheck)
gtest_discover_tests(keel_base_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS base)

keel_sources(tensor_tests nn optimizers policies value_functions algos memory experiments)
# One unit, because ATen.h takes longer to compile than any folder's tests.
set_source_files_properties(${tensor_tests} support/host_main.cc PROPERTIES UNITY_GROUP tensors)
file(GLOB simulated_device CONFIGURE_DEPENDS support/simulated_*.cc)
set_source_files_properties(${simulated_device} PROPERTIES UNITY_GROUP simulated_device)
keel_test_program(keel_tests ${tensor_tests} ${simulated_device} support/host_main.cc)
target_link_libraries(keel_tests PRIVATE keel_device_tests keel mujoco::mujoco keel::heap_tracking)
gtest_discover_tests(keel_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 120 PROPERTIES LABELS tensor)

# Programs that the Python tests drive.
keel_test_program(keel_trace support/trace.cc)
target_link_libraries(keel_trace PRIVATE keel_base)
keel_test_program(keel_test_launcher support/test_launcher.cc)
target_link_libraries(keel_test_launcher PRIVATE keel)  # As a user's is, without heap tracking.
add_dependencies(keel_test_launcher keel_heap)

# Never built: they give the linter a command for the sources of other builds.
file(GLOB other_builds CONFIGURE_DEPENDS fuzz/*.cc ../examples/*.cc)
add_library(keel_lint_only OBJECT EXCLUDE_FROM_ALL ${other_builds})
keel_target(keel_lint_only)
target_link_libraries(keel_lint_only PRIVATE keel keel::mujoco GTest::gtest)

# The tests in package/ run on the wheel that scripts/install-wheel has installed.
function(keel_python_tests folder python)
  file(GLOB files CONFIGURE_DEPENDS ${folder}/test_*.py)
  foreach(file ${files})
    get_filename_component(name ${file} NAME_WE)
    add_test(NAME ${folder}.${name} COMMAND ${python} -m pytest -q -p no:cacheprovider ${file})
    set_tests_properties(${folder}.${name} PROPERTIES LABELS ${folder} TIMEOUT 1500
                         ENVIRONMENT KEEL_BUILD=${PROJECT_BINARY_DIR})
  endforeach()
endfunction()
keel_python_tests(python python3)
if(KEEL_BUILD_PYTHON)
  keel_python_tests(package ${PROJECT_BINARY_DIR}/wheel/python)
endif()
