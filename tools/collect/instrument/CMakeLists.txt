# The Valgrind tool: a static executable with Valgrind's core in place of libc. It is optional.
option(TALLY_INSTRUMENT "Build the Valgrind tool, where Valgrind is installed" ON)
if(TALLY_INSTRUMENT AND PKG_CONFIG_FOUND AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  pkg_check_modules(VALGRIND QUIET valgrind>=3.19)
endif()
if(VALGRIND_FOUND)
  pkg_get_variable(architecture valgrind arch)
  pkg_get_variable(load_address valgrind valt_load_address)
  # Some distributions keep the core's libraries in a package of their own.
  foreach(library coregrind vex gcc-sup)
    find_library(VALGRIND_${library} lib${library}-${architecture}-linux.a HINTS ${VALGRIND_LIBRARY_DIRS})
  endforeach()
endif()
if(NOT TALLY_INSTRUMENT OR NOT VALGRIND_FOUND OR NOT VALGRIND_coregrind OR NOT VALGRIND_vex)
  message(STATUS "Leaving out `tally instrument`, which needs Valgrind 3.19 or later on x86-64 or arm64")
  return()
endif()

# No sanitizer can run without libc.
foreach(property COMPILE_OPTIONS LINK_OPTIONS)
  get_directory_property(options ${property})
  list(FILTER options EXCLUDE REGEX "sanitize")
  set_directory_properties(PROPERTIES ${property} "${options}")
endforeach()
# Nor can what distributions add to the flags, such as stack protectors, fortified calls and coverage.
set(CMAKE_C_FLAGS "")
set(CMAKE_EXE_LINKER_FLAGS "")

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(tally_valgrind ${sources})
target_include_directories(tally_valgrind PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(tally_valgrind SYSTEM PRIVATE ${VALGRIND_INCLUDE_DIRS})
target_compile_definitions(tally_valgrind PRIVATE
  VGA_${architecture}=1 VGO_linux=1 VGP_${architecture}_linux=1 VGPV_${architecture}_linux_vanilla=1)
target_compile_options(tally_valgrind PRIVATE
  -O2 -ffreestanding -fno-pie -fno-stack-protector -fno-strict-aliasing -Wno-unused-parameter)
target_link_options(tally_valgrind PRIVATE
  -static -no-pie -nodefaultlibs -nostartfiles -u_start LINKER:-Ttext-segment=${load_address}
  LINKER:--wrap=do_iropt_BB,--wrap=sanityCheckIRSB,--wrap=cprop_BB,--wrap=do_deadcode_BB
  LINKER:--wrap=vgPlain_getenv,--wrap=vgPlain_di_notify_mmap)
target_link_libraries(tally_valgrind PRIVATE ${VALGRIND_coregrind} ${VALGRIND_vex} gcc)
if(VALGRIND_gcc-sup)
  target_link_libraries(tally_valgrind PRIVATE ${VALGRIND_gcc-sup})
endif()
set_target_properties(tally_valgrind PROPERTIES
  OUTPUT_NAME tally-valgrind RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/tally
  POSITION_INDEPENDENT_CODE OFF INTERPROCEDURAL_OPTIMIZATION OFF SKIP_BUILD_RPATH ON INSTALL_RPATH "")
install(TARGETS tally_valgrind RUNTIME DESTINATION ${CMAKE_INSTALL_LIBDIR}/tally)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_LIBDIR}/tally RENAME tally-valgrind.LICENSE)
add_dependencies(tool_collect tally_valgrind)
