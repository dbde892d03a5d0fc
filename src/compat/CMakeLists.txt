# Sources in this folder itself are part of libpapi.
add_subdirectory(fortran)

# The adapters find libpapi.so.7.2 beside themselves. An RPATH, unlike a RUNPATH, comes before
# LD_LIBRARY_PATH, where another PAPI's library could have that name.
foreach(minor 0 1)
  set(target papi_7_${minor})
  add_library(${target} MODULE releases/adapter.c)
  target_compile_definitions(${target} PRIVATE RELEASE_MINOR=${minor})
  target_compile_options(${target} PRIVATE -fvisibility=hidden)
  target_link_options(${target} PRIVATE
    LINKER:-soname,libpapi.so.7.${minor},-Bsymbolic-functions,--disable-new-dtags)
  # It calls that library only through dlsym, so the linker must be told to keep it.
  target_link_libraries(${target} PRIVATE -Wl,--push-state,--no-as-needed papi -Wl,--pop-state tally_internal)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME papi SUFFIX .so.7.${minor} INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endforeach()

# libpapi.a holds one object, in which our internal names are local and cannot clash with a program's.
set(objects $<TARGET_OBJECTS:tally_core> $<TARGET_OBJECTS:tally_kernel>)
set(prelinked ${CMAKE_CURRENT_BINARY_DIR}/papi.o)
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 9)
  set(finish_lto -flinker-output=nolto-rel)
endif()
if(NOT HAVE_INLINE_ATOMICS)
  set(atomics -l:libatomic.a)
endif()
add_custom_command(OUTPUT ${prelinked}
  COMMAND ${CMAKE_C_COMPILER} -r -nostdlib ${finish_lto} -o ${prelinked} ${objects} ${atomics}
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${prelinked}
  DEPENDS tally_core tally_kernel ${objects}
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(papi_static STATIC ${prelinked})
target_include_directories(papi_static INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(papi_static INTERFACE pthread ${CMAKE_DL_LIBS} rt)
set_target_properties(papi_static PROPERTIES OUTPUT_NAME papi LINKER_LANGUAGE C)
install(TARGETS papi_static EXPORT tally)
