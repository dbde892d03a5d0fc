# libpapi is every layer's sources. os/kernel.c stays apart, so that tests can replace it.
add_library(tally_internal INTERFACE)
target_include_directories(tally_internal INTERFACE ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tally_internal INTERFACE Threads::Threads ${CMAKE_DL_LIBS} rt)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  os/*.c components/*.c events/*.c sets/*.c sampling/*.c api/*.c regions/*.c)
file(GLOB compat_sources CONFIGURE_DEPENDS compat/*.c)
list(FILTER sources EXCLUDE REGEX "/os/kernel\\.c$|/cuda/injection/")
add_library(tally_core OBJECT ${sources} ${compat_sources})
add_library(tally_kernel OBJECT os/kernel.c)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  include(CheckCCompilerFlag)
  check_c_compiler_flag(-mno-outline-atomics HAVE_NO_OUTLINE_ATOMICS)
endif()
foreach(objects tally_core tally_kernel)
  target_link_libraries(${objects} PUBLIC tally_internal)
  target_compile_options(${objects} PRIVATE -fvisibility=hidden -fno-semantic-interposition -fno-plt)
  if(HAVE_NO_OUTLINE_ATOMICS)
    # A call per atomic operation would be a tenth of the cost of a read.
    target_compile_options(${objects} PRIVATE -mno-outline-atomics)
  endif()
endforeach()

include(CudaRoot)
set_source_files_properties(components/cuda/libraries.c PROPERTIES
  COMPILE_DEFINITIONS TALLY_CUDA_ROOT="${cuda_root}")
if(TALLY_TOOLS)
  add_subdirectory(components/cuda/injection)
endif()

file(GLOB preset_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/data/presets/*.txt)
tally_embed(tally_core preset_files ${preset_files})

# Makes `target` a libpapi.so.7.2. It is never unloaded: threads hold destructors, and the
# kernel a signal handler, that point into it.
function(tally_shared_library target)
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/libpapi.map)
  target_link_libraries(${target} PRIVATE tally_core)
  target_include_directories(${target} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${exports},-Bsymbolic-functions,-z,nodelete,-z,now,--as-needed)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME papi VERSION 7.2.0.0 SOVERSION 7.2 LINK_DEPENDS ${exports} INSTALL_RPATH "")
endfunction()

add_library(papi SHARED $<TARGET_OBJECTS:tally_kernel>)
tally_shared_library(papi)

install(TARGETS papi EXPORT tally)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ TYPE INCLUDE)

tally_add_subdirectories()
