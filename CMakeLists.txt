cmake_minimum_required(VERSION 3.18)
project(Tally VERSION 0.1.0 LANGUAGES C DESCRIPTION "Hardware performance counters through the PAPI API")

option(TALLY_TOOLS "Build the tally command and the papi_* programs as well as the library" ON)
option(BUILD_TESTING "Build the tests" ${TALLY_TOOLS})
option(TALLY_WERROR "Treat warnings as errors" OFF)
set(TALLY_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
if(NOT DEFINED CMAKE_INSTALL_LIBDIR)
  set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "Where libraries go, under the prefix")
endif()
include(GNUInstallDirs)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE TALLY_VERSION="${PROJECT_VERSION}")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(ppc|powerpc|mips)")
  # Makes the kernel's __u64 an unsigned long long, as it is elsewhere.
  add_compile_definitions(__SANE_USERSPACE_TYPES__)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wshadow;-Wstrict-prototypes;-Wmissing-prototypes>")
# snprintf into the API's fixed-size fields truncates on purpose.
add_compile_options("$<$<COMPILE_LANG_AND_ID:C,GNU>:-Wno-format-truncation>")
# Older releases take a compound literal inside a designated initializer for a forgotten field.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_LESS 12)
  add_compile_options(-Wno-missing-field-initializers)
endif()
# GCC 8's empty address ranges end their lists early, which hides inlined calls from every profiler.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION MATCHES "^8[.]")
  add_compile_options(-gno-statement-frontiers)
endif()
if(TALLY_WERROR)
  add_compile_options(-Werror)
endif()
if(TALLY_SANITIZE)
  add_compile_options(-fsanitize=${TALLY_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TALLY_SANITIZE})
endif()

# The build tree has the layout of an installed one, and both may be moved.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
file(RELATIVE_PATH TALLY_BIN_TO_LIB ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(CMAKE_INSTALL_RPATH "$ORIGIN/${TALLY_BIN_TO_LIB}")

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Embed)
find_package(Threads REQUIRED)

# Some compilers, such as GCC 12 for RISC-V, call libatomic. It is linked in, so that libpapi needs only libc.
include(CheckCSourceCompiles)
check_c_source_compiles("_Atomic char small; _Atomic long long big; int main(void) { return small++ + big++; }"
  HAVE_INLINE_ATOMICS)
if(NOT HAVE_INLINE_ATOMICS)
  string(APPEND CMAKE_C_STANDARD_LIBRARIES " -l:libatomic.a -Wl,--exclude-libs=libatomic.a")
endif()

find_package(PkgConfig QUIET)
if(TALLY_TOOLS)
  include(ToolDependencies)
endif()

# Adds each folder under the current one that has a CMakeLists.txt.
macro(tally_add_subdirectories)
  file(GLOB lists CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/*/CMakeLists.txt)
  foreach(list IN LISTS lists)
    get_filename_component(folder ${list} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
endmacro()

add_subdirectory(src)
if(TALLY_TOOLS)
  add_subdirectory(tools)
endif()
add_subdirectory(man)
include(Packaging)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
