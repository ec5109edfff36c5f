include(CMakePackageConfigHelpers)

# A header that users do not need stays off the list.
set(public_headers
    core/actor.h core/host_batch.h core/collectives.h core/errors.h core/metrics.h core/network.h
    core/options.h core/random.h core/setting.h core/spaces.h core/state.h core/thread_pool.h
    core/memory_account.h core/warnings.h tensors/batch.h tensors/context.h tensors/states.h
    envs/checker.h envs/environment.h envs/vector_environment.h envs/wrapper.h
    envs/mujoco/mujoco_environment.h
    memory/gtest.h memory/guard.h memory/heap_trend.h memory/leak_finder.h memory/node_counter.h
    memory/probe.h
    nn/distribution.h nn/mlp.h nn/module.h
    optimizers/adam.h optimizers/conjugate_gradients.h optimizers/hessian_vector_product.h
    optimizers/minibatches.h optimizers/schedule.h optimizers/trust_region.h
    samplers/evaluation.h samplers/sampler_options.h simulators/tensor_simulator.h
    policies/module_policy.h policies/policy.h
    value_functions/module_value_function.h value_functions/value_function.h
    algos/advantages.h algos/algorithm.h algos/fisher.h algos/surrogate.h
    experiments/config.h experiments/launch.h experiments/registry.h experiments/trainer.h
    experiments/resolve.h experiments/training_run.h)
foreach(header ${public_headers})
  get_filename_component(folder ${header} DIRECTORY)
  install(FILES ${header} DESTINATION include/keel/${folder} COMPONENT keel)
endforeach()

# Binaries look beside themselves first, and then where their dependencies were found. The build
# tree uses the same path, because CMake would pad another with entries for the working directory.
set_target_properties(keel keel_launcher ${plugins} PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                      INSTALL_RPATH "$ORIGIN/../lib;${KEEL_DEPENDENCY_DIRS}")
set_target_properties(keel keel_launcher ${plugins} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
set_target_properties(keel_heap_tracking PROPERTIES EXPORT_NAME heap_tracking)
install(TARGETS keel keel_heap_tracking EXPORT keel-targets
        LIBRARY DESTINATION lib COMPONENT keel OBJECTS DESTINATION lib COMPONENT keel
        INCLUDES DESTINATION include)
install(TARGETS keel_launcher ${plugins}
        RUNTIME DESTINATION bin COMPONENT keel LIBRARY DESTINATION lib COMPONENT keel)
install(EXPORT keel-targets NAMESPACE keel:: DESTINATION lib/cmake/keel COMPONENT keel)

configure_package_config_file(cmake/keel-config.cmake.in keel-config.cmake
                              INSTALL_DESTINATION lib/cmake/keel)
write_basic_package_version_file(keel-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/keel-config.cmake ${PROJECT_BINARY_DIR}/keel-config-version.cmake
        cmake/FindLibTorch.cmake DESTINATION lib/cmake/keel COMPONENT keel)
install(FILES LICENSE README.md CHANGELOG.md DESTINATION share/doc/keel COMPONENT keel)
install(DIRECTORY docs examples DESTINATION share/doc/keel COMPONENT keel)
install(FILES ${KEEL_MJCF_LICENSE} DESTINATION share/doc/keel RENAME LICENSE.gymnasium COMPONENT keel)

if(PROJECT_IS_TOP_LEVEL)
  # The archive also holds the libraries that the launcher loads, so it runs with nothing else.
  install(CODE "set(launcher \"$<TARGET_FILE:keel_launcher>\")
                set(torch_folder \"${LibTorch_LIBRARY_DIR}\")
                include(\"${PROJECT_SOURCE_DIR}/cmake/InstallRuntime.cmake\")"
          COMPONENT runtime EXCLUDE_FROM_ALL)
  set(CPACK_GENERATOR TZST)
  set(CPACK_THREADS 0)
  set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};keel;keel;/" "${PROJECT_BINARY_DIR};keel;runtime;/")
  include(CPack)
endif()
