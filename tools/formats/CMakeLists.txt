tally_tool_layer(formats tool_model PkgConfig::PROFILE_LIBRARIES)
# The library's own writer of PAPI's JSON, which it does not export.
foreach(name emitter replay report sink)
  target_sources(tool_formats PRIVATE ${PROJECT_SOURCE_DIR}/src/regions/${name}.c)
endforeach()
target_link_libraries(tool_formats PUBLIC Threads::Threads)
add_custom_command(OUTPUT pprof.pb-c.c pprof.pb-c.h
  COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --c_out=${CMAKE_CURRENT_BINARY_DIR} pprof.proto
  DEPENDS pprof.proto
  VERBATIM)
target_sources(tool_formats PRIVATE pprof.pb-c.c)
target_include_directories(tool_formats SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
