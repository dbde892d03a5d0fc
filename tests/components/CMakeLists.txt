add_library(component_helpers STATIC helpers.c)
target_link_libraries(component_helpers PUBLIC test_support)

tally_test(wrap UNIT)
tally_test(rapl SIM SOURCES zones.c LIBRARIES component_helpers)
tally_test(powercap SIM SOURCES zones.c LIBRARIES component_helpers)
tally_test(files SIM LIBRARIES component_helpers)
tally_test(real LIBRARIES component_helpers)

# The stand-in has the driver's soname, in a folder that only its test looks in.
add_library(nvml_stand_in SHARED nvml_stand_in.c)
set_target_properties(nvml_stand_in PROPERTIES
  OUTPUT_NAME nvidia-ml SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/nvml)
tally_test(nvml LIBRARIES component_helpers nvml_stand_in)
# An RPATH, unlike a RUNPATH, outranks the real driver's folder in LD_LIBRARY_PATH.
target_link_options(components_nvml PRIVATE LINKER:--disable-new-dtags)

tally_test(sde LIBRARIES component_helpers sde)

add_library(sde_plugin MODULE sde_plugin.c)
target_link_libraries(sde_plugin PRIVATE sde)
set_target_properties(sde_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
tally_test(sde_late LIBRARIES component_helpers ${CMAKE_DL_LIBS})
target_compile_definitions(components_sde_late PRIVATE PLUGIN="$<TARGET_FILE:sde_plugin>")
add_dependencies(components_sde_late sde_plugin)

if(NOT CMAKE_CROSSCOMPILING)
  set(flags "")
  if(TALLY_SANITIZE)
    set(flags -fsanitize=${TALLY_SANITIZE})
  endif()
  foreach(check examples debian cxx)
    add_test(NAME components_sde_${check} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/sde_programs.sh
      ${check} ${PROJECT_SOURCE_DIR}/include $<TARGET_FILE_DIR:papi> ${CMAKE_C_COMPILER} ${flags})
    set_tests_properties(components_sde_${check} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
  endforeach()
endif()

# The library, with a list of components that ends in the test's own.
add_executable(components_presets presets.c ${PROJECT_SOURCE_DIR}/src/components/list.c
  "$<FILTER:$<TARGET_OBJECTS:tally_core>,EXCLUDE,/components/list\\.c>")
target_compile_definitions(components_presets PRIVATE cuda_component=widget_component)
target_link_libraries(components_presets PRIVATE test_support tally_internal tally_sim)
add_test(NAME components_presets COMMAND components_presets)
set_tests_properties(components_presets PROPERTIES LABELS sim)
