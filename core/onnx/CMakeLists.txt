# Today's protobuf needs its own package file, which Debian's lacks.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()

set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
file(MAKE_DIRECTORY "${generated}")
add_custom_command(
  OUTPUT "${generated}/schema.pb.cc" "${generated}/schema.pb.h"
  COMMAND protobuf::protoc "--cpp_out=${generated}" "--proto_path=${CMAKE_CURRENT_SOURCE_DIR}"
          "${CMAKE_CURRENT_SOURCE_DIR}/schema.proto"
  DEPENDS schema.proto VERBATIM)
set_source_files_properties("${generated}/schema.pb.cc" PROPERTIES COMPILE_OPTIONS "-w;-O1")

tenon_core_layer(onnx
  SOURCES decode.cc downgrade.cc export.cc import.cc survey.cc tensor_reader.cc
          upgrade.cc values.cc
          "${generated}/schema.pb.cc"
  LAYERS ops
  LIBRARIES protobuf::libprotobuf-lite)
target_include_directories(core_onnx SYSTEM PUBLIC "${generated}")

tenon_test(onnx_test SOURCES onnx_test.cc LIBRARIES core_onnx)
tenon_command_test(onnx_history_test
  COMMAND ${TENON_PYTHON} "${CMAKE_CURRENT_SOURCE_DIR}/write_history.py" --check LABELS unsanitized)
