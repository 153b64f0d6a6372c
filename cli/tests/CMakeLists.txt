tenon_add_plugin(relu_only SOURCES relu_only_plugin.cc OUTPUT_DIRECTORY "${TENON_TEST_PLUGIN_DIR}/cli")
foreach(fault crashes hangs exits)
  tenon_add_plugin(${fault} SOURCES unloadable_plugin.c
                   OUTPUT_DIRECTORY "${TENON_TEST_PLUGIN_DIR}/cli")
  target_compile_definitions(tenon_plugin_${fault} PRIVATE FAULT="${fault}")
endforeach()

tenon_python_test(cli_test .)
