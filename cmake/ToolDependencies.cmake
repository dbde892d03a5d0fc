# Finds the libraries that the tools require, and names every missing one in a single error.
#
#   PkgConfig::JANSSON             JSON
#   PkgConfig::PROFILE_LIBRARIES   protobuf-c and zlib; PROTOC_C is the compiler for .proto files
#   LIBIBERTY                      the demangler, which comes only as a static library
#   LIBDW_INCLUDE_DIR              the headers of libdw, which is opened at run time
#   CAPSTONE_INCLUDE_DIR           the same for Capstone
#
# A new dependency also goes in scripts/install-packages, scripts/debian-sysroot and packaging/.
set(missing "")

# tally_require(VARIABLE WHAT DEBIAN_PACKAGE RPM_PACKAGE) records WHAT as missing unless VARIABLE is true.
macro(tally_require variable what debian rpm)
  if(NOT ${variable})
    string(APPEND missing "  ${what}: ${debian} on Debian and Ubuntu, ${rpm} on RHEL and Fedora\n")
  endif()
endmacro()

# The recorder and its sampler know the registers of these.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  set(TALLY_SAMPLER ON)
else()
  set(TALLY_SAMPLER OFF)
endif()

tally_require(PKG_CONFIG_FOUND pkg-config pkg-config pkgconf-pkg-config)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(JANSSON QUIET IMPORTED_TARGET GLOBAL jansson)
  pkg_check_modules(PROTOBUF_C QUIET libprotobuf-c)
  pkg_check_modules(ZLIB QUIET zlib)
  pkg_check_modules(PROFILE_LIBRARIES QUIET IMPORTED_TARGET GLOBAL libprotobuf-c zlib)
  tally_require(JANSSON_FOUND Jansson libjansson-dev jansson-devel)
  tally_require(PROTOBUF_C_FOUND protobuf-c libprotobuf-c-dev protobuf-c-devel)
  tally_require(ZLIB_FOUND zlib zlib1g-dev zlib-devel)
endif()
# From protobuf-c 1.5.1 there is only the plug-in for protoc.
find_program(PROTOC_PLUGIN protoc-gen-c)
find_program(PROTOC NAMES protoc-c protoc NAMES_PER_DIR)
if(PROTOC MATCHES "protoc-c$")
  set(PROTOC_C ${PROTOC})
elseif(PROTOC AND PROTOC_PLUGIN)
  set(PROTOC_C ${PROTOC} --plugin=${PROTOC_PLUGIN})
endif()
tally_require(PROTOC_C "protobuf-c's compiler" protobuf-c-compiler protobuf-c-compiler)
find_path(LIBDW_INCLUDE_DIR elfutils/libdwfl.h)
tally_require(LIBDW_INCLUDE_DIR libdw libdw-dev elfutils-devel)
find_path(CAPSTONE_INCLUDE_DIR capstone/capstone.h)
tally_require(CAPSTONE_INCLUDE_DIR Capstone libcapstone-dev capstone-devel)
# Some toolchains keep it among the compiler's own libraries.
find_library(LIBIBERTY iberty HINTS ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES})
tally_require(LIBIBERTY libiberty libiberty-dev binutils-devel)

if(missing)
  message(FATAL_ERROR "The tools need packages that were not found:\n${missing}"
    "Install them with `scripts/install-packages build`, or configure with -DTALLY_TOOLS=OFF to build "
    "the library alone, which needs only libc.")
endif()
