# The extension module. pip builds it, through pyproject.toml, and installs into the package's folder.
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
if(SKBUILD_SABI_COMPONENT)
  set(stable_abi USE_SABI 3.9)
endif()
file(GLOB sources CONFIGURE_DEPENDS native/*.c)
Python_add_library(_native MODULE WITH_SOABI ${stable_abi} ${sources})
target_link_libraries(_native PRIVATE papi ${CMAKE_DL_LIBS})
set_target_properties(_native PROPERTIES C_VISIBILITY_PRESET hidden INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR})
install(TARGETS _native LIBRARY DESTINATION .)

# An RPATH, unlike a RUNPATH, comes before LD_LIBRARY_PATH, where another PAPI could have our library's name.
foreach(target _native tally)
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
endforeach()
