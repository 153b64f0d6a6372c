find_package(nlohmann_json REQUIRED)

execute_process(
  COMMAND "${TENON_PYTHON}" -c
          "from importlib.util import find_spec; print(find_spec('onnx').submodule_search_locations[0])"
  OUTPUT_VARIABLE onnx_package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)

# Without the package there is no such folder, and the tests that read it are skipped.
set(cases "${PROJECT_BINARY_DIR}/onnx-cases")
if(onnx_package)
  set(writer "${PROJECT_SOURCE_DIR}/scripts/write_onnx_cases.py")
  add_custom_command(OUTPUT "${cases}/written" DEPENDS "${writer}" "${onnx_package}/__init__.py"
    COMMAND ${CMAKE_COMMAND} -E rm -rf "${cases}"
    COMMAND ${TENON_PYTHON} -B "${writer}" "${cases}"
    COMMAND ${CMAKE_COMMAND} -E touch "${cases}/written")
  add_custom_target(onnx_case_files ALL DEPENDS "${cases}/written")
endif()

add_executable(onnx_cases onnx_cases.cc)
set_target_properties(onnx_cases PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/test-bin")
target_compile_definitions(onnx_cases PRIVATE "TENON_ONNX_DATA=\"${cases}\"")
target_compile_options(onnx_cases PRIVATE -O0)
target_link_libraries(onnx_cases PRIVATE tenon nlohmann_json::nlohmann_json)

set(listed --expected "${CMAKE_CURRENT_SOURCE_DIR}/expected_failures.txt")
foreach(device reference cpu)
  tenon_command_test(onnx_node_cases_${device} COMMAND onnx_cases --devices ${device} ${listed})
  tenon_command_test(onnx_model_cases_${device}
    COMMAND onnx_cases --devices ${device} ${listed} --suite simple)
endforeach()

foreach(topic bad_files changing_files defaults disputed empty_batch errata external_data import
              metadata remedies repairs retired_ops sequences upgrade wire)
  tenon_python_test(onnx_${topic} ${topic}_test.py LABELS unsanitized)
endforeach()
tenon_python_test(onnx_later_opsets later_opsets_test.py LABELS unsanitized
                  ENVIRONMENT "TENON_TEST_PLUGIN=${TENON_TEST_PLUGIN_DIR}/primitives.json")
tenon_command_test(onnx_gguf_formats_test LABELS unsanitized
  COMMAND ${TENON_PYTHON} "${PROJECT_SOURCE_DIR}/support/write_gguf_formats.py" --check)
foreach(device opencl vulkan)
  if(TARGET tenon_plugin_${device})
    tenon_python_test(onnx_errata_${device} errata_test.py ARGS -k ${device} LABELS unsanitized
                      ENVIRONMENT TENON_TEST_DEVICES=${device})
  endif()
endforeach()
if(TARGET tenon_npu_simulator)
  tenon_command_test(onnx_errata_level_zero LABELS unsanitized
    ENVIRONMENT TENON_TEST_DEVICES=level_zero,cpu
    COMMAND "${PROJECT_SOURCE_DIR}/scripts/with-npu-simulator.sh" ${TENON_PYTHON} -m pytest -q
            -p no:cacheprovider "${CMAKE_CURRENT_SOURCE_DIR}/errata_test.py" -k level_zero)
endif()
set(large "gibibytes or model_set")
tenon_python_test(onnx_save save_test.py ARGS -k "not (${large})" LABELS unsanitized)
tenon_python_test(onnx_save_large save_test.py ARGS -k "${large}" LABELS unsanitized slow)

# The system's protobuf and ONNX, loaded before libtenon and after it.
find_library(TENON_ONNX_PROTO onnx_proto)
find_library(TENON_PROTOBUF protobuf)
if(TENON_ONNX_PROTO AND TENON_PROTOBUF)
  add_library(own_protobuf OBJECT own_protobuf_test.cc)
  target_compile_definitions(own_protobuf PRIVATE ONNX_ML ONNX_NAMESPACE=onnx)
  target_compile_options(own_protobuf PRIVATE -O0)
  target_link_libraries(own_protobuf PRIVATE Tenon::headers GTest::gtest)
  set(theirs ${TENON_ONNX_PROTO} ${TENON_PROTOBUF})
  tenon_test(own_protobuf_first_test LIBRARIES own_protobuf ${theirs} tenon DEPENDS tenon_plugin_cpu)
  tenon_test(own_protobuf_last_test LIBRARIES own_protobuf tenon ${theirs} DEPENDS tenon_plugin_cpu)
elseif("$ENV{CI}" STREQUAL "true")
  message(SEND_ERROR "The tests need libonnx-dev and libprotobuf-dev")
endif()
