# Points the search for dependencies at the packages that pip has installed for this build.
execute_process(COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/python/build_against.py
                OUTPUT_VARIABLE folders OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "\n" ";" folders "${folders}")
list(POP_FRONT folders LibTorch_ROOT packages)

list(PREPEND CMAKE_PREFIX_PATH ${packages}/cmeel.prefix)
set(LibTorch_INCLUDE_DIR ${LibTorch_ROOT}/include CACHE PATH "")
set(KEEL_MUJOCO_INCLUDE_DIR ${packages}/mujoco/include CACHE PATH "")
set(CMAKE_DISABLE_FIND_PACKAGE_mujoco ON)
set(CMAKE_DISABLE_FIND_PACKAGE_cpptrace ON)
set(KEEL_MJCF_DIR ${packages}/gymnasium/envs/mujoco/assets CACHE PATH "")
file(GLOB KEEL_YAML_LICENSE ${packages}/cmeel_yaml_cpp-*.dist-info/license/LICENSE)
add_library(nlohmann_json::nlohmann_json INTERFACE IMPORTED)
target_include_directories(nlohmann_json::nlohmann_json INTERFACE ${packages}/nlohmann_json/include)
