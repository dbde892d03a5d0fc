# The library that `tally record` preloads.
if(NOT TALLY_SAMPLER)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tally_sampler MODULE ${sources})
if(TALLY_SANITIZE)
  # A sanitizer's runtime cannot be preloaded into just any program, so compile the library again without.
  get_target_property(core tally_core SOURCES)
  set(generated ${core})
  list(FILTER generated INCLUDE REGEX "^${PROJECT_BINARY_DIR}/")
  set_source_files_properties(${generated} PROPERTIES GENERATED ON)
  add_dependencies(tally_sampler tally_core)
  target_sources(tally_sampler PRIVATE ${core} ${PROJECT_SOURCE_DIR}/src/os/kernel.c)
  target_compile_options(tally_sampler PRIVATE -fno-sanitize=all)
  target_link_options(tally_sampler PRIVATE -fno-sanitize=all)
  target_link_libraries(tally_sampler PRIVATE tally_internal)
else()
  target_link_libraries(tally_sampler PRIVATE tally_core tally_kernel)
endif()

target_include_directories(tally_sampler PRIVATE ${PROJECT_SOURCE_DIR}/tools)
target_include_directories(tally_sampler SYSTEM PRIVATE ${LIBUNWIND_INCLUDE_DIRS})
target_compile_definitions(tally_sampler PRIVATE LIBUNWIND_SONAME="libunwind-${CMAKE_SYSTEM_PROCESSOR}.so.8")
target_compile_options(tally_sampler PRIVATE -fvisibility=hidden)

# See libc.h. Binding is done at load, because lazy binding in a handler would take the loader's lock.
set(wrapped sigaction sigprocmask pthread_sigmask pthread_create timer_create close syscall
  descriptor_keep descriptor_release signals_for_counters)
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/sampler.map)
target_link_options(tally_sampler PRIVATE ${wrapped}
  LINKER:--version-script=${exports},-Bsymbolic,-z,now,-z,nodelete,-z,defs,--as-needed)
set_target_properties(tally_sampler PROPERTIES OUTPUT_NAME tally-sampler LINK_DEPENDS ${exports} INSTALL_RPATH "")
install(TARGETS tally_sampler LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
