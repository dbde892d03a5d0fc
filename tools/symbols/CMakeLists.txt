tally_tool_layer(symbols tool_model ${CMAKE_DL_LIBS})
# Only libdw's headers: the library is opened at run time.
target_include_directories(tool_symbols SYSTEM PRIVATE ${LIBDW_INCLUDE_DIR})
