# Finds LibTorch 2.10 or later, and defines LibTorch::LibTorch. It looks under LibTorch_ROOT, then
# CMAKE_PREFIX_PATH, then in the `torch` package of the python3 on the PATH.
#
# Torch's own package file wants a whole CUDA toolkit for a CUDA build. Keel compiles no CUDA, so
# it needs only the libraries.
include(FindPackageHandleStandardArgs)

find_library(LibTorch_CPU_LIBRARY torch_cpu)
if(NOT LibTorch_CPU_LIBRARY)
  execute_process(
    COMMAND python3 -c "import importlib.util as u; print(*u.find_spec('torch').submodule_search_locations)"
    OUTPUT_VARIABLE python_torch OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_library(LibTorch_CPU_LIBRARY torch_cpu HINTS ${python_torch}/lib)
endif()
get_filename_component(LibTorch_LIBRARY_DIR "${LibTorch_CPU_LIBRARY}" DIRECTORY)
find_library(LibTorch_C10_LIBRARY c10 PATHS ${LibTorch_LIBRARY_DIR} NO_DEFAULT_PATH)
find_library(LibTorch_CUDA_LIBRARY torch_cuda PATHS ${LibTorch_LIBRARY_DIR} NO_DEFAULT_PATH)
find_path(LibTorch_INCLUDE_DIR ATen/ATen.h HINTS ${LibTorch_LIBRARY_DIR}/../include)

if(EXISTS ${LibTorch_INCLUDE_DIR}/torch/headeronly/version.h)
  file(READ ${LibTorch_INCLUDE_DIR}/torch/headeronly/version.h version_header)
  string(REGEX MATCH "\"([0-9]+\\.[0-9]+\\.[0-9]+)" _ "${version_header}")
  set(LibTorch_VERSION ${CMAKE_MATCH_1})
endif()
find_package_handle_standard_args(LibTorch
  REQUIRED_VARS LibTorch_CPU_LIBRARY LibTorch_C10_LIBRARY LibTorch_INCLUDE_DIR LibTorch_VERSION
  VERSION_VAR LibTorch_VERSION
  REASON_FAILURE_MESSAGE "Set LibTorch_ROOT to a LibTorch 2.10 or later, or to pip's torch folder.")

if(LibTorch_FOUND AND NOT TARGET LibTorch::LibTorch)
  add_library(LibTorch::LibTorch INTERFACE IMPORTED GLOBAL)
  target_include_directories(LibTorch::LibTorch INTERFACE
    ${LibTorch_INCLUDE_DIR} ${LibTorch_INCLUDE_DIR}/torch/csrc/api/include)
  target_link_libraries(LibTorch::LibTorch INTERFACE ${LibTorch_CPU_LIBRARY} ${LibTorch_C10_LIBRARY})
  if(LibTorch_CUDA_LIBRARY)
    # Nothing names a symbol of libtorch_cuda, so --as-needed would drop it, and CUDA with it. The
    # driver that it refers to may be absent from the machine that builds.
    target_link_libraries(LibTorch::LibTorch INTERFACE
      "-Wl,--push-state,--no-as-needed,${LibTorch_CUDA_LIBRARY},--pop-state")
    target_link_options(LibTorch::LibTorch INTERFACE LINKER:--allow-shlib-undefined)
  endif()
endif()
