# The library that `tally record` preloads. It links only libc.
if(NOT TALLY_SAMPLER)
  return()
endif()

add_library(tally_sampler MODULE
  exec.c filter_code.c hidden.c libraries.c program.c sampler.c stand_ins.c start.c timers.c yield.c)
target_include_directories(tally_sampler PRIVATE ${PROJECT_SOURCE_DIR}/tools ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(tally_sampler PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# A sanitizer's runtime cannot be preloaded into just any program. Tail calls keep our frames off its threads,
# and let dlopen and dlsym see who called them. With no debugging information, a profile shows our stand-in for
# `syscall` by that name, and not by those of the functions inlined in it.
target_compile_options(tally_sampler PRIVATE -O2 -g0 -foptimize-sibling-calls -fvisibility=hidden -fno-sanitize=all)
# Binding is done at load, because lazy binding takes the loader's lock and much of a small stack.
# It is loaded into every process, where each segment costs a mapping and a page fault.
target_link_options(tally_sampler PRIVATE -fno-sanitize=all LINKER:-z,now,-z,nodelete,-z,noseparate-code,--as-needed)
set_target_properties(tally_sampler PROPERTIES OUTPUT_NAME tally-sampler INSTALL_RPATH "")
install(TARGETS tally_sampler LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
