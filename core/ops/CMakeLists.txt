tenon_core_layer(ops
  SOURCES build.cc composite.cc describe.cc expansion.cc graph_inference.cc graph_text.cc infer.cc
          literal.cc op_def.cc registry.cc shape_values.cc signature.cc text_builder.cc
          standard/container.cc standard/control_flow.cc standard/convolution.cc
          standard/elementwise.cc standard/image.cc standard/indexing.cc standard/matrix.cc
          standard/normalization.cc standard/random.cc standard/reduction.cc standard/shape.cc
          standard/signal.cc standard/table.cc
          decompositions/convolution.cc decompositions/elementwise.cc decompositions/matrix.cc
          decompositions/movement.cc decompositions/random.cc decompositions/reduction.cc
          decompositions/sampling.cc decompositions/scaling.cc decompositions/table.cc
  LAYERS graph)

tenon_test(ops_test SOURCES graph_text_test.cc infer_test.cc decompositions/table_test.cc LIBRARIES core_ops)
tenon_test(ops_builders_test SOURCES builders_test.cc LIBRARIES tenon DEPENDS tenon_plugin_reference)
tenon_python_test(ops_registry registry_test.py)

set(primitives "${TENON_TEST_PLUGIN_DIR}/primitives.json")
tenon_python_test(ops_decomposition_values decompositions/values_test.py LABELS unsanitized
  ENVIRONMENT "TENON_TEST_PLUGIN=${primitives}"
              "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests:${PROJECT_BINARY_DIR}/python")
tenon_command_test(ops_node_cases_on_primitives
  COMMAND onnx_cases --plugin "${primitives}" --devices primitives --at-least 1557
          --expected "${PROJECT_SOURCE_DIR}/tests/onnx/expected_failures.txt")
