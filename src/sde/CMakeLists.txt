# libsde stands alone: it neither links libpapi nor is linked by it. See view.h.
add_library(sde_objects OBJECT api.c counting_set.c events.c hash_table.c inspection.c recorder.c updates.c)
target_include_directories(sde_objects PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_options(sde_objects PRIVATE -fvisibility=hidden -fno-plt)

add_library(sde SHARED $<TARGET_OBJECTS:sde_objects>)
add_library(sde_static STATIC $<TARGET_OBJECTS:sde_objects>)
foreach(library sde sde_static)
  target_link_libraries(${library} PRIVATE Threads::Threads)
  target_include_directories(${library} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()
# It is never unloaded: libpapi and a fork handler point into it.
target_link_options(sde PRIVATE LINKER:-z,nodelete,-z,now,--as-needed)
set_target_properties(sde PROPERTIES VERSION 1.0 SOVERSION 1 INSTALL_RPATH "")
set_target_properties(sde_static PROPERTIES OUTPUT_NAME sde)

install(TARGETS sde sde_static EXPORT tally)
