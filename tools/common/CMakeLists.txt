# What the command-line tools share. Include its headers as "common/NAME.h".
add_library(tool_common STATIC
  alloc.c catalog.c causes.c definition.c escape.c event_list.c executable.c launch.c message.c
  number.c output.c postfix.c spread.c table.c text.c workload.c)
target_include_directories(tool_common PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(tool_common PUBLIC papi m)

# For postfix.c alone: the library's own formula compiler, which libpapi does not export.
set(formula_sources events/formula.c events/formula_eval.c events/formula_parse.c os/failure.c os/text.c)
list(TRANSFORM formula_sources PREPEND ${PROJECT_SOURCE_DIR}/src/)
target_sources(tool_common PRIVATE ${formula_sources})
set_source_files_properties(postfix.c text.c ${formula_sources} PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(tool_common PRIVATE Threads::Threads)

# The library's own account of ranks and runs.
target_sources(tool_common PRIVATE ${PROJECT_SOURCE_DIR}/src/os/launcher.c)
set_source_files_properties(${PROJECT_SOURCE_DIR}/src/os/launcher.c PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/src)

if(PKG_CONFIG_FOUND)
  pkg_check_modules(JANSSON IMPORTED_TARGET GLOBAL jansson)
endif()
if(JANSSON_FOUND)
  target_sources(tool_common PRIVATE json.c)
  target_link_libraries(tool_common PUBLIC PkgConfig::JANSSON)
  target_compile_definitions(tool_common PUBLIC HAVE_JANSSON)
else()
  message(STATUS "The tools will not read or write JSON: Jansson was not found")
endif()
