# The `tally` command. Each .c file here is compiled in, and main.c offers the subcommands that
# it finds linked. A subfolder's CMakeLists.txt adds its own sources and libraries to the target
# `tally`, or calls tally_leave_out if they are missing.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(tally ${sources})
target_include_directories(tally PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tally PRIVATE tool_common papi ${CMAKE_DL_LIBS})
target_link_options(tally PRIVATE LINKER:--as-needed)
install(TARGETS tally)
install(FILES ${PROJECT_SOURCE_DIR}/man/tally.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME tally)

# tally_leave_out(SUBCOMMAND REASON) builds `tally` without SUBCOMMAND.c.
function(tally_leave_out subcommand reason)
  message(STATUS "`tally ${subcommand}` is left out: ${reason}")
  set_source_files_properties(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${subcommand}.c
    TARGET_DIRECTORY tally PROPERTIES HEADER_FILE_ONLY ON)
endfunction()

tally_add_subdirectories()
