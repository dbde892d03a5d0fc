tally_tool_layer(common papi PkgConfig::JANSSON m)
# The few files that the tools share with the library, which does not export them.
target_sources(tool_common PRIVATE ${PROJECT_SOURCE_DIR}/src/os/launcher.c ${PROJECT_SOURCE_DIR}/src/os/text.c)
target_sources(tool_common PRIVATE ${PROJECT_SOURCE_DIR}/src/os/json_scanner.c)
target_sources(tool_common PRIVATE ${PROJECT_SOURCE_DIR}/src/regions/estimate.c ${PROJECT_SOURCE_DIR}/src/sets/spans.c)
foreach(name descriptor journal journal_scan write)
  target_sources(tool_common PRIVATE ${PROJECT_SOURCE_DIR}/src/os/${name}.c)
endforeach()
target_include_directories(tool_common PUBLIC ${PROJECT_SOURCE_DIR}/tools ${PROJECT_SOURCE_DIR}/src)
