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

# Its licence asks for a notice and for its own text, which the system has.
set(documents ${CMAKE_INSTALL_DATAROOTDIR}/doc/tally)
install(FILES libiberty.NOTICE DESTINATION ${documents})
find_file(LGPL_TEXT NAMES LGPL-2.1 COPYING.LIB COPYING.LESSERv2 LGPL-2.1-or-later.txt NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH
  PATHS /usr/share/common-licenses /usr/share/licenses/glibc /usr/share/licenses/spdx
  DOC "The text of the GNU LGPL 2.1, to install beside tally")
if(LGPL_TEXT)
  install(FILES ${LGPL_TEXT} DESTINATION ${documents} RENAME LGPL-2.1)
else()
  message(STATUS "The text of the LGPL 2.1 was not found. To distribute this build, name it with -DLGPL_TEXT=FILE.")
endif()
