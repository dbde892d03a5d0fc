# What the toolchain files share. They use Debian's cross compiler for CMAKE_SYSTEM_PROCESSOR, named by
# `triple`. TALLY_SYSROOT may name a tree of that architecture's packages, from scripts/debian-sysroot.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_C_COMPILER ${triple}-gcc)
if(NOT TALLY_SYSROOT)
  set(TALLY_TOOLS OFF CACHE BOOL "The tools need libraries that only a sysroot has")
endif()

# Keep the host's libraries out.
set(CMAKE_FIND_ROOT_PATH /usr/${triple} ${TALLY_SYSROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(ENV{PKG_CONFIG_LIBDIR} ${TALLY_SYSROOT}/usr/lib/${triple}/pkgconfig)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${TALLY_SYSROOT})
# Trial builds read this file too, and would otherwise point pkg-config back at the host.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES TALLY_SYSROOT)
