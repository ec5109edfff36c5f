add_executable(keel_bench EXCLUDE_FROM_ALL keel_bench.cc)
keel_target(keel_bench)
target_link_libraries(keel_bench PRIVATE keel mujoco::mujoco nlohmann_json::nlohmann_json)
