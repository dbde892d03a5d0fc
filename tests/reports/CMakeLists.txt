tally_fuzzer(inputs LIBRARIES tool_views tool_symbols)

find_package(Python3 COMPONENTS Interpreter)
foreach(name one_model released)
  add_test(NAME reports_${name} COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/${name}.py $<TARGET_FILE:tally>)
endforeach()
