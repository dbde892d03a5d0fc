# Each folder may use only those before it. Headers are included as "FOLDER/NAME.h".

# tally_tool_layer(NAME LIBRARY...) makes the folder's sources the library tool_NAME.
function(tally_tool_layer name)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/*.c)
  add_library(tool_${name} STATIC ${sources})
  target_link_libraries(tool_${name} PUBLIC ${ARGN})
  if(TALLY_FUZZ)
    target_compile_options(tool_${name} PRIVATE -fsanitize=fuzzer-no-link)
  endif()
endfunction()

include(OwnLibrary)

foreach(folder common classic model symbols formats collect views tally)
  add_subdirectory(${folder})
endforeach()
