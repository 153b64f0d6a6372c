foreach(name borrower quantized_add relu_only)
  tenon_add_plugin(${name} SOURCES ${name}_plugin.cc OUTPUT_DIRECTORY "${TENON_TEST_PLUGIN_DIR}/cli")
endforeach()
foreach(fault crashes hangs exits)
  tenon_add_plugin(${fault} SOURCES unloadable_plugin.c
                   OUTPUT_DIRECTORY "${TENON_TEST_PLUGIN_DIR}/cli")
  target_compile_definitions(tenon_plugin_${fault} PRIVATE FAULT="${fault}")
endforeach()

add_library(tenon_test_absent SHARED absent_library.c)
set_target_properties(tenon_test_absent PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
foreach(fault unresolved orphaned other_major null_slot impostor init_fails init_crashes
              listing_crashes listing_hangs)
  tenon_add_plugin(${fault} SOURCES broken_plugin.c
                   OUTPUT_DIRECTORY "${TENON_TEST_PLUGIN_DIR}/broken")
  target_compile_definitions(tenon_plugin_${fault} PRIVATE FAULT_${fault} NAME="${fault}")
endforeach()
set_target_properties(tenon_plugin_unresolved PROPERTIES LINK_OPTIONS "")
set_target_properties(tenon_plugin_orphaned PROPERTIES SKIP_BUILD_RPATH ON)
target_link_libraries(tenon_plugin_orphaned PRIVATE tenon_test_absent)

tenon_python_test(cli_test .)
