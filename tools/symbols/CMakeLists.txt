tally_tool_layer(symbols tool_model PkgConfig::PROFILE_LIBRARIES ${CMAKE_DL_LIBS})
# Only their headers: the libraries are opened at run time.
target_include_directories(tool_symbols SYSTEM PUBLIC ${LIBDW_INCLUDE_DIR} PRIVATE ${CAPSTONE_INCLUDE_DIR})

# libiberty has functions with the names of ours and of libc's. So its demangler goes into one object, in
# which all else is private.
add_custom_command(OUTPUT libiberty.o
  COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -u cplus_demangle ${LIBIBERTY} -o libiberty.o
  COMMAND ${CMAKE_OBJCOPY} --keep-global-symbol=cplus_demangle libiberty.o
  DEPENDS ${LIBIBERTY}
  VERBATIM)
target_sources(tool_symbols PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/libiberty.o)
