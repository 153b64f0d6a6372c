# The decompositions are compiled into the library as text, without their comments and examples.
# Those leave empty lines, so that an error gives the line's number in the file.
file(GLOB graph_files CONFIGURE_DEPENDS standard/*.graph decompositions/*.graph)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${graph_files})
set(rows "")
foreach(path IN LISTS graph_files)
  cmake_path(GET path FILENAME name)
  file(READ "${path}" text)
  string(REGEX REPLACE "\n *(#|example )[^\n]*" "\n" text "\n${text}")
  string(SUBSTRING "${text}" 1 -1 text)
  string(APPEND rows "{\"${name}\", R\"graph(${text})graph\"},\n")
endforeach()
file(CONFIGURE OUTPUT graph_files.inc CONTENT "@rows@" @ONLY)
set_source_files_properties(decompositions/source.cc PROPERTIES
                            INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}")

tenon_core_layer(ops
  SOURCES build.cc composite.cc describe.cc graph_inference.cc infer.cc op_def.cc
          quantized_ops.cc registry.cc shape_values.cc
          decompositions/builtins.cc decompositions/einsum.cc decompositions/expansion.cc
          decompositions/formula.cc decompositions/interpreter.cc decompositions/later_forms.cc
          decompositions/source.cc
          standard/container.cc standard/control_flow.cc standard/convolution.cc
          standard/elementwise.cc standard/image.cc standard/indexing.cc standard/matrix.cc
          standard/normalization.cc standard/packing.cc standard/random.cc standard/reduction.cc
          standard/shape.cc standard/signal.cc standard/table.cc
          text/graph_text.cc text/literal.cc text/signature.cc text/text_builder.cc
  LAYERS graph)

tenon_test(ops_test
  SOURCES infer_test.cc decompositions/decomposition_test.cc decompositions/formula_test.cc
          text/graph_text_test.cc
  LIBRARIES core_ops)
tenon_test(ops_builders_test SOURCES builders_test.cc LIBRARIES tenon DEPENDS tenon_plugin_reference)
tenon_python_test(ops_registry registry_test.py)

set(primitives "${TENON_TEST_PLUGIN_DIR}/primitives.json")
tenon_python_test(ops_decomposition_values decompositions/values_test.py LABELS unsanitized
  ENVIRONMENT "TENON_TEST_PLUGIN=${primitives}"
              "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests:${PROJECT_BINARY_DIR}/python")
tenon_command_test(ops_node_cases_on_primitives
  COMMAND onnx_cases --plugin "${primitives}" --devices primitives --at-least 2050
          --expected "${PROJECT_SOURCE_DIR}/tests/onnx/expected_failures.txt")
