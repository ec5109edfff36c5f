# Run at install time: copies what `launcher` loads, less the C library, into lib/.
execute_process(COMMAND ldd ${launcher} OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "=> /[^\n]+ \\(" libraries "${listing}")
list(TRANSFORM libraries REPLACE "^=> (.+) \\($" "\\1")
list(FILTER libraries EXCLUDE REGEX "/(ld-linux[^/]*|lib(c|m|dl|rt|pthread|util|keel)\\.so[^/]*)$")
# MKL picks its kernels for the CPU at run time, so ldd does not show them.
file(GLOB kernels ${torch_folder}/libmkl_avx*.so.* ${torch_folder}/libmkl_def.so.*
     ${torch_folder}/libmkl_mc3.so.* ${torch_folder}/libmkl_vml_*.so.*)
file(INSTALL ${libraries} ${kernels} DESTINATION ${CMAKE_INSTALL_PREFIX}/lib FOLLOW_SYMLINK_CHAIN
     USE_SOURCE_PERMISSIONS MESSAGE_NEVER)
