# The definitions of the retired ops are compiled into the library as text.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS retired_ops.graph)
file(READ retired_ops.graph text)
file(CONFIGURE OUTPUT retired_ops.inc CONTENT "R\"graph(@text@)graph\"\n" @ONLY)
set_source_files_properties(retired_ops.cc PROPERTIES
                            INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}")

tenon_core_layer(onnx
  SOURCES decode.cc downgrade.cc export.cc import.cc losses.cc survey.cc tensor_reader.cc upgrade.cc
          values.cc weights_file.cc
          any_size.cc remedies.cc repairs.cc retired_ops.cc
  LAYERS ops
  LIBRARIES tenon_onnx_wire)

tenon_test(onnx_test SOURCES onnx_test.cc weights_file_test.cc LIBRARIES core_onnx)
tenon_command_test(onnx_history_test
  COMMAND ${TENON_PYTHON} "${CMAKE_CURRENT_SOURCE_DIR}/write_history.py" --check LABELS unsanitized)
