# Cross-compiles for arm64 with Debian's gcc-aarch64-linux-gnu and libc6-dev-arm64-cross.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)

# Keep the host's libraries out. TALLY_SYSROOT may name a tree of unpacked arm64 packages.
if(NOT TALLY_SYSROOT)
  set(TALLY_TOOLS OFF CACHE BOOL "The tools need libraries that only a sysroot has")
endif()
set(CMAKE_FIND_ROOT_PATH /usr/aarch64-linux-gnu ${TALLY_SYSROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(ENV{PKG_CONFIG_LIBDIR} ${TALLY_SYSROOT}/usr/lib/aarch64-linux-gnu/pkgconfig)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${TALLY_SYSROOT})
# Trial builds read this file too, and would otherwise point pkg-config back at the host.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES TALLY_SYSROOT)
