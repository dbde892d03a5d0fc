if(NOT TARGET PkgConfig::JANSSON)
  message(STATUS "The tests of regions are left out: Jansson was not found")
  return()
endif()

add_library(regions_scene OBJECT scene.c)
target_link_libraries(regions_scene PUBLIC test_support PkgConfig::JANSSON)
target_compile_definitions(regions_scene
  INTERFACE "TALLY=\"'$<TARGET_FILE:tally>'\"" "REPORTS=\"'${CMAKE_CURRENT_SOURCE_DIR}/reports'\"")

foreach(name counting ending survival file_systems scope profile ranks launchers slurm command)
  tally_test(${name} LIBRARIES regions_scene)
  add_dependencies(regions_${name} tally)
endforeach()
set_target_properties(regions_file_systems PROPERTIES ENABLE_EXPORTS ON)
target_compile_definitions(regions_slurm PRIVATE "WITH_SLURM=\"${CMAKE_CURRENT_SOURCE_DIR}/with-slurm\"")
tally_test(journal UNIT)
tally_test(simulated SIM LIBRARIES regions_scene)
tally_test(format SIM LIBRARIES regions_scene)
tally_test(intervals SIM LIBRARIES regions_scene)
add_dependencies(regions_intervals tally)
target_link_options(regions_intervals PRIVATE LINKER:--wrap=clock_gettime)
tally_test(gpu LIBRARIES regions_scene nvml_stand_in)
add_dependencies(regions_gpu tally)
# An RPATH, unlike a RUNPATH, outranks the real driver's folder in LD_LIBRARY_PATH.
target_link_options(regions_gpu PRIVATE LINKER:--disable-new-dtags)
tally_test(hardware LIBRARIES regions_scene LABELS pmu)

