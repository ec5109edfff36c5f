# Headers sit beside their sources, and are included as <keel/folder/name.h> through these links.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/keel)
foreach(folder core tensors envs memory nn io optimizers samplers simulators policies value_functions algos
        experiments cli python)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${PROJECT_BINARY_DIR}/include/keel/${folder}
       SYMBOLIC)
endforeach()

# Sets `result` to the source files directly inside the given folders. A folder is compiled as one
# unit, since most of the time for a small file goes on the headers that it shares with the others.
function(keel_sources result)
  set(all)
  foreach(folder ${ARGN})
    file(GLOB files CONFIGURE_DEPENDS ${folder}/*.cc)
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${files} PROPERTIES UNITY_GROUP ${group})
    list(APPEND all ${files})
  endforeach()
  set(${result} ${all} PARENT_SCOPE)
endfunction()

function(keel_target target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${KEEL_UNITY} UNITY_BUILD_MODE GROUP)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
  # -g1 is the line tables, from which `keel memcheck` names a leak's line.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic $<$<CONFIG:Release>:-O2 -g1>
                         $<$<BOOL:${KEEL_WARNINGS_AS_ERRORS}>:-Werror>)
  # No object then holds its checkout's path in __FILE__, so a compiler cache serves every clone.
  target_compile_options(${target} PRIVATE -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
  # Under AddressSanitizer, mjsan.h expects a MuJoCo built the same way, and GCC cannot compile it.
  if("${KEEL_SANITIZE} ${CMAKE_CXX_FLAGS}" MATCHES address)
    target_compile_definitions(${target} PRIVATE MUJOCO_INCLUDE_MJSAN_H_)
  endif()
  if(KEEL_SANITIZE)
    # Instrumented code gives GCC false warnings, which the ordinary build would show if true.
    target_compile_options(${target} PRIVATE -fsanitize=${KEEL_SANITIZE} -fno-sanitize-recover=all
                           -fno-omit-frame-pointer -O1 -w)
    target_link_options(${target} PRIVATE -fsanitize=${KEEL_SANITIZE})
  endif()
endfunction()

# A library that Keel loads only when a run needs it. Adds its target to `plugins`.
macro(keel_plugin name source)
  add_library(keel_${name} MODULE ${source})
  keel_target(keel_${name})
  list(APPEND plugins keel_${name})
endmacro()
