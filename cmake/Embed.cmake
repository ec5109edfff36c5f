# Writes a source file that defines keel::embedded_file for the given text files.
function(keel_embed result)
  set(cases "")
  foreach(file ${ARGN})
    file(READ ${file} text)
    get_filename_component(name ${file} NAME)
    string(APPEND cases "  if (name == \"${name}\") return R\"embedded(${text})embedded\";\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${PROJECT_BINARY_DIR}/embedded.cc PARENT_SCOPE)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/embedded.cc @ONLY CONTENT [[
#include <keel/core/platform/embedded.h>

std::string_view keel::embedded_file(std::string_view name) {
@cases@  return {};
}
]])
endfunction()
