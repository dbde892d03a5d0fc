# The library that `tally stat` has the CUDA driver load into a command. It links only libc.
set(parts activity collection config devices exit launches libraries ranges session)
list(TRANSFORM parts REPLACE "(.+)" "../\\1.c")
add_library(tally_cuda MODULE injection.c ${parts} ${PROJECT_SOURCE_DIR}/src/os/failure.c)
target_link_libraries(tally_cuda PRIVATE tally_internal)
# The session names the CUPTI to use.
target_compile_definitions(tally_cuda PRIVATE TALLY_CUDA_ROOT="")
# A sanitizer's runtime cannot be loaded into just any program.
target_compile_options(tally_cuda PRIVATE -fvisibility=hidden -fno-sanitize=all)
target_link_options(tally_cuda PRIVATE -fno-sanitize=all LINKER:-z,now,-z,nodelete,-z,defs,--as-needed)
set_target_properties(tally_cuda PROPERTIES OUTPUT_NAME tally-cuda INSTALL_RPATH "")
install(TARGETS tally_cuda LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
