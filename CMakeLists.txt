cmake_minimum_required(VERSION 3.25)
project(keel VERSION 0.3.0 LANGUAGES CXX
        DESCRIPTION "TRPO and friends on MuJoCo, with memory asserted constant")

option(KEEL_BUILD_TESTS "Build the tests" OFF)
option(KEEL_BUILD_PYTHON "Build the Python package" OFF)
option(KEEL_WARNINGS_AS_ERRORS "Fail on compiler warnings" OFF)
option(KEEL_WITH_MPI "Build the MPI plugin, if MPI is found" ON)
option(KEEL_WITH_DISPLAY "Build the plugin for video and windows, if EGL and GLFW are found" ON)
option(KEEL_UNITY "Compile each folder as one unit" ON)
set(KEEL_SANITIZE "" CACHE STRING "Sanitizers for Keel's own code, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)

if(SKBUILD)
  include(cmake/FromPip.cmake)
endif()
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)
include(cmake/Embed.cmake)

# What needs no LibTorch. It builds in seconds, also under sanitizers.
keel_sources(base_sources core core/platform envs envs/mujoco envs/gymnasium envs/robot io/formats io/render samplers experiments/settings)
keel_embed(embedded_source ${KEEL_MJCF_FILES} ${PROJECT_SOURCE_DIR}/experiments/presets.yaml)
add_library(keel_base OBJECT ${base_sources} ${embedded_source})
keel_target(keel_base)
target_link_libraries(keel_base PUBLIC mujoco::mujoco yaml-cpp::yaml-cpp
                      nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})

keel_sources(sources tensors memory nn optimizers policies value_functions simulators algos experiments experiments/run
             cli cli/export)
list(FILTER sources EXCLUDE REGEX "/(main|heap_tracking)\\.cc$")
add_library(keel SHARED ${sources})
add_library(keel::keel ALIAS keel)
keel_target(keel)
target_link_libraries(keel PUBLIC LibTorch::LibTorch
                      PRIVATE keel_base Eigen3::Eigen)
# A linker with a sysroot, as conda-forge's is, does not follow the library's own search path.
list(JOIN KEEL_DEPENDENCY_DIRS : dependency_path)
target_link_options(keel INTERFACE "LINKER:-rpath-link,$<TARGET_FILE_DIR:keel::keel>:${dependency_path}")
if(cpptrace_FOUND)
  target_link_libraries(keel PRIVATE cpptrace::cpptrace)
  target_compile_definitions(keel PRIVATE KEEL_HAVE_CPPTRACE)
endif()
if(KEEL_CUDA_HEADERS_WORK)
  target_include_directories(keel SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_definitions(keel PRIVATE KEEL_HAVE_CUDA_HEADERS)
endif()
set_source_files_properties(cli/launcher.cc PROPERTIES
                            COMPILE_DEFINITIONS KEEL_VERSION="${PROJECT_VERSION}")

# These let the compiler vectorise Adam's step, and change no result.
target_compile_options(keel PRIVATE -fno-math-errno -fno-trapping-math
                       $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
set_source_files_properties(nn/kernels.cc PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast")

# For users' own MuJoCo tasks: the very MuJoCo that Keel is built on.
add_library(keel_mujoco INTERFACE)
add_library(keel::mujoco ALIAS keel_mujoco)
target_include_directories(keel_mujoco SYSTEM INTERFACE ${KEEL_MUJOCO_HEADERS})
target_link_libraries(keel_mujoco INTERFACE ${KEEL_MUJOCO_LIBRARY})

add_library(keel_heap_tracking OBJECT memory/heap_tracking.cc)
add_library(keel::heap_tracking ALIAS keel_heap_tracking)
keel_target(keel_heap_tracking)
target_compile_options(keel_heap_tracking PRIVATE -fno-builtin)

add_executable(keel_launcher cli/main.cc)
keel_target(keel_launcher)
set_target_properties(keel_launcher PROPERTIES OUTPUT_NAME keel)
target_link_libraries(keel_launcher PRIVATE keel keel::heap_tracking)

set(plugins)
# The same wrapper, which `memcheck RUN` preloads into a program that has not linked it.
keel_plugin(heap memory/heap_tracking.cc)
set_target_properties(keel_heap PROPERTIES UNITY_BUILD OFF)
target_compile_options(keel_heap PRIVATE -fno-builtin)
target_link_libraries(keel_heap PRIVATE keel)
if(MPI_CXX_FOUND)
  keel_plugin(mpi core/platform/plugins/mpi.cc)
  target_link_libraries(keel_mpi PRIVATE MPI::MPI_CXX)
endif()
if(KEEL_DISPLAY_FOUND)
  keel_plugin(display io/render/plugins/display.cc)
  target_link_libraries(keel_display PRIVATE mujoco::mujoco keel_egl glfw)
endif()

if(NOT SKBUILD)
  include(cmake/Install.cmake)
endif()
if(KEEL_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  add_custom_target(launcher DEPENDS keel_launcher ${plugins})
  add_subdirectory(benchmarks)
endif()
if(KEEL_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
