# libiberty has functions with the names of some in common/alloc.c, so it must be linked after that.
tally_tool_layer(symbols tool_model tool_common ${LIBIBERTY} ${CMAKE_DL_LIBS})
# Only libdw's headers: the library is opened at run time.
target_include_directories(tool_symbols SYSTEM PRIVATE ${LIBDW_INCLUDE_DIR})
