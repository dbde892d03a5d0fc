tally_test(answers SOURCES ../core/offered.c LABELS pmu)
tally_test(permissions SOURCES ../core/offered.c LABELS pmu)

if(NOT CMAKE_CROSSCOMPILING)
  add_library(pmu_emulated OBJECT emulated.c phases.c) # only so that the compilers and linters here see them
  target_link_libraries(pmu_emulated PRIVATE test_support)
  return()
endif()

set_tests_properties(pmu_answers PROPERTIES ENVIRONMENT "PMU_VM_OPTIONS=--user nobody --cpus 1")
set_tests_properties(pmu_permissions PROPERTIES ENVIRONMENT PMU_VM_PREFIX=./everyone)

tally_test(phases LABELS pmu)
set_tests_properties(pmu_phases PROPERTIES ENVIRONMENT "PMU_VM_OPTIONS=--cpus 1 --shift 4")
tally_test(emulated LABELS pmu)
foreach(cpu neoverse-n1 max,pauth=off)
  add_test(NAME pmu_emulated_${cpu} COMMAND pmu_emulated)
  set_tests_properties(pmu_emulated_${cpu} PROPERTIES LABELS pmu ENVIRONMENT "PMU_VM_OPTIONS=--cpu ${cpu}")
endforeach()
