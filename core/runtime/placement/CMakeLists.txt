tenon_core_layer(placement SOURCES placement.cc rewrite.cc LAYERS kernels)

if(TENON_BUILD_TESTS)
  add_library(core_test_target INTERFACE)
  target_compile_definitions(core_test_target INTERFACE
    "TENON_TEST_PLUGIN_PATH=\"${TENON_PLUGIN_DIR}:${TENON_TEST_PLUGIN_DIR}\"")
  add_dependencies(core_test_target tenon_plugin_reference tenon_plugin_acme tenon_plugin_opaque
                   tenon_plugin_primitives tenon_plugin_whole)
endif()
tenon_test(placement_test SOURCES placement_test.cc LIBRARIES core_placement core_test_target)
