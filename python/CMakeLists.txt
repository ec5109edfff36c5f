# The extension module, on the pybind11 that comes with torch. The package is put together in the
# build's python/keel, whose other files link to the source.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_library(KEEL_TORCH_PYTHON_LIBRARY torch_python
             HINTS ${LibTorch_LIBRARY_DIR} ${Python_SITEARCH}/torch/lib REQUIRED)
set(package ${CMAKE_CURRENT_BINARY_DIR}/keel)

keel_sources(bindings native)
Python_add_library(keel_python MODULE WITH_SOABI ${bindings})
keel_target(keel_python)
target_compile_options(keel_python PRIVATE -O1)
target_link_libraries(keel_python PRIVATE keel mujoco::mujoco ${KEEL_TORCH_PYTHON_LIBRARY})
set_target_properties(keel_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package}
                      CXX_VISIBILITY_PRESET hidden)

file(CONFIGURE OUTPUT ${package}/_built_with.py CONTENT
     "KEEL = \"${PROJECT_VERSION}\"\nTORCH = \"${LibTorch_VERSION}\"\n")
file(GLOB python_files CONFIGURE_DEPENDS keel/*.py keel/*.pyi keel/py.typed keel/_memory keel/_tensors)
foreach(file ${python_files})
  get_filename_component(name ${file} NAME)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()

if(SKBUILD)
  # The package imports torch first, so its libraries are already loaded. It has its own copy of
  # MuJoCo, so that the module `mujoco` may be of any version.
  set_target_properties(keel keel_python ${plugins} PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                        INSTALL_RPATH "$ORIGIN;$ORIGIN/../torch/lib")
  get_target_property(yaml_library yaml-cpp::yaml-cpp LOCATION)
  get_target_property(yaml_name yaml-cpp::yaml-cpp IMPORTED_SONAME_RELEASE)
  install(TARGETS keel keel_python ${plugins} LIBRARY DESTINATION keel)
  install(FILES ${yaml_library} DESTINATION keel RENAME ${yaml_name})
  get_filename_component(mujoco_folder ${KEEL_MUJOCO_LIBRARY} DIRECTORY)
  file(GLOB mujoco_licenses ${mujoco_folder}/../mujoco_core-*.dist-info/licenses/*)
  install(FILES ${KEEL_MUJOCO_LIBRARY} DESTINATION keel)
  install(DIRECTORY ${mujoco_folder}/plugin DESTINATION keel)
  install(FILES ${mujoco_licenses} DESTINATION ${SKBUILD_METADATA_DIR}/licenses/mujoco)
  install(FILES ${package}/_built_with.py DESTINATION keel)
  install(FILES ${KEEL_MJCF_LICENSE} DESTINATION ${SKBUILD_METADATA_DIR}/licenses RENAME LICENSE.gymnasium)
  install(FILES ${KEEL_YAML_LICENSE} DESTINATION ${SKBUILD_METADATA_DIR}/licenses RENAME LICENSE.yaml-cpp)
endif()
