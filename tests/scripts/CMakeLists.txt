# The project's own scripts, on small trees and stand-ins.
file(GLOB suites CONFIGURE_DEPENDS test_*.py)
foreach(suite IN LISTS suites)
  get_filename_component(name ${suite} NAME_WE)
  string(REPLACE test_ scripts_ name ${name})
  add_test(NAME ${name} COMMAND python3 -B ${suite})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endforeach()
