# PAPI's classic utilities, with the flags and output lines that scripts parse.
add_library(tool_classic STATIC classic.c cost.c)
target_link_libraries(tool_classic PUBLIC tool_common)

file(GLOB programs CONFIGURE_DEPENDS papi_*.c)
add_custom_target(classic_tools)
foreach(source IN LISTS programs)
  get_filename_component(program ${source} NAME_WE)
  add_executable(${program} ${source})
  target_link_libraries(${program} PRIVATE tool_classic)
  add_dependencies(classic_tools ${program})
  tally_install_tool(${program})
endforeach()
target_link_libraries(papi_native_avail PRIVATE sde ${CMAKE_DL_LIBS})
