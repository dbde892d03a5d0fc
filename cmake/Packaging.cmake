# How other projects find an installed Tally, and the packages that CPack makes.
# No installed file holds the prefix, so the tree may be moved.
include(CMakePackageConfigHelpers)
set(templates ${CMAKE_CURRENT_LIST_DIR}/packaging)
set(generated ${PROJECT_BINARY_DIR}/packaging)

# pkg-config: `papi` has the version of the API, under PAPI's three names; `tally` has Tally's own.
set(pkgconfig_folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH PC_TO_PREFIX ${pkgconfig_folder} ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" PC_TO_PREFIX ${PC_TO_PREFIX})
file(RELATIVE_PATH PC_LIBDIR ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH PC_INCLUDEDIR ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
# Without a run path, a program would silently load a system PAPI of the same release.
if(NOT CMAKE_INSTALL_PREFIX STREQUAL /usr)
  set(PC_RUN_PATH " -Wl,-rpath,\${libdir}")
endif()
foreach(name papi papi-7.2 papi-7.2.0.0 tally)
  set(PC_VERSION 7.2.0.0)
  if(name STREQUAL "tally")
    set(PC_VERSION ${PROJECT_VERSION})
  endif()
  configure_file(${templates}/papi.pc.in ${generated}/${name}.pc @ONLY)
  install(FILES ${generated}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

# find_package(Tally) gives Tally::papi and Tally::papi_static.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Tally)
install(EXPORT tally FILE TallyConfig.cmake NAMESPACE Tally:: DESTINATION ${package_folder})
write_basic_package_version_file(${generated}/TallyConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${generated}/TallyConfigVersion.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/tally)

set(CPACK_GENERATOR TGZ)
find_program(TALLY_SHLIBDEPS dpkg-shlibdeps)
if(TALLY_SHLIBDEPS AND NOT CMAKE_CROSSCOMPILING)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_NAME tally)
set(CPACK_PACKAGE_CONTACT "The Tally developers")
set(CPACK_PACKAGE_FILE_NAME tally-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION "Tally is an independent implementation of PAPI, with a command that counts
events and profiles programs. It installs under /opt/tally, beside any other PAPI.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# dpkg-shlibdeps cannot see the libraries that are opened at run time.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libdw1")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libpfm4, libcapstone4 | libcapstone5, libdeflate0, libzstd1")
set(CPACK_PROJECT_CONFIG_FILE ${templates}/Prefix.cmake)
set(CPACK_PRE_BUILD_SCRIPTS ${templates}/Links.cmake)
set(CPACK_VERBATIM_VARIABLES ON)
# Source archives come from git.
set(CPACK_SOURCE_GENERATOR "")
include(CPack)
