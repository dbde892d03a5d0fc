# Makes the tools load Tally's libpapi even when LD_LIBRARY_PATH leads to another, as after `module load papi`.
#
# They ask first for a link to it that no other PAPI has. The loader then has a library whose soname is libpapi's, and
# looks no further. An RPATH would also do that, but then LD_LIBRARY_PATH could not select the simulated kernel.

set(TALLY_OWN_NAME libpapi.so.tally-${PROJECT_VERSION} CACHE INTERNAL "")

# The linker records a library by its soname, so it is shown an empty one with that name.
file(CONFIGURE OUTPUT own_name.c CONTENT "typedef int nothing;\n")
add_library(papi_own_name MODULE ${CMAKE_CURRENT_BINARY_DIR}/own_name.c)
target_link_options(papi_own_name PRIVATE LINKER:-soname,${TALLY_OWN_NAME})
set_target_properties(papi_own_name PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

function(tally_link_own_name folder)
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK libpapi.so.7.2 ${folder}/${TALLY_OWN_NAME} SYMBOLIC)
endfunction()

# A wheel can hold no links, and its programs have an RPATH.
if(NOT SKBUILD)
  tally_link_own_name(${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  install(FILES ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${TALLY_OWN_NAME} TYPE LIB)
endif()

# Installs a program of bin/.
function(tally_install_tool target)
  if(NOT SKBUILD)
    target_link_options(${target} PRIVATE LINKER:--no-as-needed $<TARGET_FILE:papi_own_name>)
    add_dependencies(${target} papi_own_name)
  endif()
  target_link_options(${target} PRIVATE LINKER:--as-needed)
  # CMake's own path for the build tree has an empty entry, which makes the loader search the current folder.
  # Either path also has the folders of any libraries that lie outside the system's.
  if(NOT CMAKE_CROSSCOMPILING)
    set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
  endif()
  install(TARGETS ${target})
endfunction()
