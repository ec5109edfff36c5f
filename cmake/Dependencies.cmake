# Sets `result` to the folder of a package of the python3 on the PATH, without importing it.
function(keel_python_package result name)
  execute_process(
    COMMAND python3 -c "import importlib.util as u; print(*u.find_spec('${name}').submodule_search_locations)"
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(${result} "${folder}" PARENT_SCOPE)
endfunction()

find_package(Threads REQUIRED)
find_package(LibTorch 2.10 REQUIRED)
# CUDA graphs need the toolkit's headers. The Python package gets them from torch.cuda instead.
if(LibTorch_CUDA_LIBRARY AND NOT SKBUILD)
  find_package(CUDAToolkit QUIET)
  if(CUDAToolkit_FOUND)
    try_compile(KEEL_CUDA_HEADERS_WORK SOURCE_FROM_CONTENT graph.cc
                "#include <ATen/cuda/CUDAGraph.h>\nint main() { at::cuda::CUDAGraph().replay(); }"
                CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${CUDAToolkit_INCLUDE_DIRS}"
                LINK_LIBRARIES LibTorch::LibTorch CXX_STANDARD 20)
  endif()
endif()
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(yaml-cpp 0.8 REQUIRED)
if(NOT TARGET nlohmann_json::nlohmann_json)
  find_package(nlohmann_json REQUIRED)
endif()
find_package(cpptrace QUIET)

# MuJoCo 3.12 or later: under mujoco_ROOT or CMAKE_PREFIX_PATH, or else the build inside its Python
# package. Its package file takes another major version for a mismatch, so the check is made here.
find_package(mujoco QUIET)
if(NOT mujoco_FOUND)
  keel_python_package(python_mujoco mujoco)
  find_path(KEEL_MUJOCO_INCLUDE_DIR mujoco/mujoco.h PATHS ${mujoco_ROOT}/include NO_DEFAULT_PATH)
  find_path(KEEL_MUJOCO_INCLUDE_DIR mujoco/mujoco.h HINTS ${python_mujoco}/include REQUIRED)
  file(GLOB mujoco_library ${KEEL_MUJOCO_INCLUDE_DIR}/../libmujoco.so.*
       ${KEEL_MUJOCO_INCLUDE_DIR}/../lib/libmujoco.so.*)
  list(POP_FRONT mujoco_library first)
  get_filename_component(first "${first}" ABSOLUTE)
  string(REGEX MATCH "[0-9][0-9.]+$" mujoco_VERSION "${first}")
  add_library(mujoco::mujoco SHARED IMPORTED)
  set_target_properties(mujoco::mujoco PROPERTIES IMPORTED_LOCATION "${first}"
                        INTERFACE_INCLUDE_DIRECTORIES ${KEEL_MUJOCO_INCLUDE_DIR})
endif()
if(mujoco_VERSION VERSION_LESS 3.12)
  message(FATAL_ERROR "Keel needs MuJoCo 3.12 or later, and found '${mujoco_VERSION}'. Set mujoco_ROOT.")
endif()

get_target_property(KEEL_MUJOCO_LIBRARY mujoco::mujoco LOCATION)
get_target_property(KEEL_MUJOCO_HEADERS mujoco::mujoco INTERFACE_INCLUDE_DIRECTORIES)

set(KEEL_DEPENDENCY_DIRS ${LibTorch_LIBRARY_DIR})
foreach(library mujoco::mujoco yaml-cpp::yaml-cpp cpptrace::cpptrace)
  if(NOT TARGET ${library})
    continue()
  endif()
  get_target_property(file ${library} LOCATION)
  get_filename_component(folder ${file} DIRECTORY)
  list(APPEND KEEL_DEPENDENCY_DIRS ${folder})
endforeach()
list(REMOVE_DUPLICATES KEEL_DEPENDENCY_DIRS)

if(KEEL_WITH_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS CXX)
endif()
if(KEEL_WITH_DISPLAY)
  find_package(glfw3 QUIET)
  find_library(KEEL_EGL_LIBRARY EGL)
  find_path(KEEL_EGL_INCLUDE_DIR EGL/eglext.h)
  if(glfw3_FOUND AND KEEL_EGL_LIBRARY AND KEEL_EGL_INCLUDE_DIR)
    set(KEEL_DISPLAY_FOUND ON)
    add_library(keel_egl INTERFACE IMPORTED)
    target_include_directories(keel_egl INTERFACE ${KEEL_EGL_INCLUDE_DIR})
    target_link_libraries(keel_egl INTERFACE ${KEEL_EGL_LIBRARY})
  endif()
endif()

# The models are Gymnasium's own files, so that scores compare with published ones.
set(KEEL_MJCF_DIR "$ENV{KEEL_MJCF_DIR}" CACHE PATH "Gymnasium's MJCF files and its LICENSE")
if(KEEL_MJCF_DIR)
  set(mjcf_folder ${KEEL_MJCF_DIR})
  file(GLOB KEEL_MJCF_LICENSE ${mjcf_folder}/LICENSE
       ${mjcf_folder}/../../../../gymnasium-*.dist-info/licenses/LICENSE)
else()
  keel_python_package(gymnasium gymnasium)
  set(mjcf_folder ${gymnasium}/envs/mujoco/assets)
  file(GLOB KEEL_MJCF_LICENSE ${gymnasium}-*.dist-info/licenses/LICENSE)
endif()
set(KEEL_MJCF_FILES ant half_cheetah hopper humanoid humanoidstandup inverted_double_pendulum
    inverted_pendulum pusher_v5 reacher swimmer walker2d_v5)
list(TRANSFORM KEEL_MJCF_FILES REPLACE "(.+)" "${mjcf_folder}/\\1.xml")
if(NOT EXISTS ${mjcf_folder}/pusher_v5.xml OR NOT KEEL_MJCF_LICENSE)
  message(FATAL_ERROR "Keel needs Gymnasium's MJCF models. Run `pip install gymnasium==1.4.0`, or "
                      "set KEEL_MJCF_DIR to a folder with those files and Gymnasium's LICENSE.")
endif()
