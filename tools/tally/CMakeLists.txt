# The `tally` command: a file for each subcommand, and a folder for the parts of one.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(tally ${sources})
target_include_directories(tally PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(tally PRIVATE HAS_SAMPLER=$<BOOL:${TALLY_SAMPLER}>)
target_link_libraries(tally PRIVATE tool_views tool_collect tool_symbols)
# Binding lazily costs page faults, twice over after a fork.
target_link_options(tally PRIVATE LINKER:-z,now)
tally_install_tool(tally)
install(FILES ${PROJECT_SOURCE_DIR}/man/tally.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME tally)
