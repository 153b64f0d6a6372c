# Only the loader's headers are needed: the plugin opens the loader at run time.
find_path(TENON_LEVEL_ZERO_INCLUDE_DIR level_zero/ze_api.h)
if(NOT TENON_LEVEL_ZERO_INCLUDE_DIR)
  tenon_summary("level_zero: left out, since Level Zero's headers (libze-dev) are missing")
  return()
endif()

tenon_add_plugin(level_zero INSTALL OUTPUT_DIRECTORY "${TENON_PLUGIN_DIR}"
  SOURCES compiled_graph.cc device.cc ir.cc layer_types.cc loader.cc lowering.cc plugin.cc
          quantized.cc refusal.cc shapes.cc
          range/formulas.cc range/hand_back.cc range/scaling.cc
          rules/decoder.cc rules/elementwise.cc rules/movement.cc rules/reduction.cc rules/window.cc
  LIBRARIES ${CMAKE_DL_LIBS})
target_include_directories(tenon_plugin_level_zero PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
target_include_directories(tenon_plugin_level_zero SYSTEM PRIVATE "${TENON_LEVEL_ZERO_INCLUDE_DIR}")
target_compile_definitions(tenon_plugin_level_zero PRIVATE TENON_VERSION="${PROJECT_VERSION}")
# With precompiled headers, GCC 12 falsely warns that this file's strings overflow.
set_source_files_properties(loader.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

if(NOT TENON_BUILD_TESTS)
  return()
endif()
set(with_simulator "${PROJECT_SOURCE_DIR}/scripts/with-npu-simulator.sh")
set(pytest "${TENON_PYTHON}" -m pytest -q --tb=short -p no:cacheprovider)
add_subdirectory(simulator)

if(TARGET tenon_npu_simulator)
  tenon_test(npu_plugin_test SOURCES plugin_test.cc LIBRARIES Tenon::tenon ENVIRONMENT "${simulated}"
             DEPENDS tenon_plugin_level_zero tenon_plugin_reference tenon_npu_simulator)
endif()
set(command_test "${with_simulator}" --loader system ${pytest}
    "${CMAKE_CURRENT_SOURCE_DIR}/command_test.py")
tenon_command_test(npu_command_test COMMAND ${command_test} -k "not big" LABELS unsanitized)
tenon_command_test(npu_models_test COMMAND ${command_test} -k big -s LABELS slow unsanitized)
set(range_test "${with_simulator}" ${pytest} "${CMAKE_CURRENT_SOURCE_DIR}/range_test.py")
set(python_path "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests:${PROJECT_BINARY_DIR}/python")
tenon_command_test(npu_range_test COMMAND ${range_test} -k "not test_decompositions"
                   LABELS unsanitized ENVIRONMENT "${python_path}")
# Without these layers, ops run by their decompositions, in half precision.
string(JOIN "," composite_layers Acos Acosh Asin Asinh Atan Atanh AvgPool Cosh Elu Gelu HSwish
       HardSigmoid LogSoftmax MVN Mish ReduceL1 ReduceL2 ReduceMean ReduceProd Selu Sigmoid Sinh SoftPlus
       Softmax Swish)
tenon_command_test(npu_decomposition_range_test
  COMMAND ${range_test} -k "test_decompositions or local_response or a_bias or partial_products or small_losses"
  LABELS unsanitized ENVIRONMENT "${python_path}" "TENON_NPU_SIMULATOR_WITHOUT=${composite_layers}")
tenon_command_test(npu_decoding_test LABELS unsanitized ENVIRONMENT "${python_path}"
  COMMAND "${with_simulator}" ${pytest} "${CMAKE_CURRENT_SOURCE_DIR}/decoding_test.py")
set(intel_test ${pytest} "${CMAKE_CURRENT_SOURCE_DIR}/intel_compiler_test.py")
tenon_command_test(npu_intel_compiler_test COMMAND ${intel_test} -k "not big"
                   LABELS unsanitized ENVIRONMENT "${python_path}")
tenon_command_test(npu_intel_compiler_on_everything COMMAND ${intel_test} -k big TIMEOUT 7200
                   LABELS slow unsanitized ENVIRONMENT "${python_path}")
tenon_command_test(npu_node_cases LABELS unsanitized
  COMMAND "${with_simulator}" "$<TARGET_FILE:onnx_cases>" --devices level_zero,cpu --tolerance 0.01
          --expected "${CMAKE_CURRENT_SOURCE_DIR}/half_precision_cases.txt"
          --excused "${PROJECT_SOURCE_DIR}/tests/onnx/expected_failures.txt")
tenon_command_test(npu_half_precision_test LABELS unsanitized
  COMMAND "${with_simulator}" ${pytest} "${CMAKE_CURRENT_SOURCE_DIR}/half_precision_test.py"
  ENVIRONMENT "${python_path}:${PROJECT_SOURCE_DIR}/tests/onnx")
tenon_command_test(process_level_zero LABELS unsanitized ENVIRONMENT TENON_TEST_DEVICE=level_zero
  COMMAND "${with_simulator}" "$<TARGET_FILE:runtime_test>" --gtest_filter=AnyDevice*)

# The full tier under each set-up of the loader. The quick tier is shared out among them.
set(shard 0)
foreach(loader system current)
  foreach(handles plain wrapped)
    math(EXPR shard "${shard} + 1")
    set(conform "${with_simulator}" --loader ${loader})
    if(handles STREQUAL "wrapped")
      list(APPEND conform --wrap-handles)
    endif()
    list(APPEND conform "$<TARGET_FILE:tenon_cli>" conform --device level_zero --timeout 300)
    tenon_command_test(npu_conformance_quick_${loader}_${handles} LABELS unsanitized
                       COMMAND ${conform} --shard ${shard}/4)
    tenon_command_test(npu_conformance_full_${loader}_${handles} LABELS slow unsanitized
                       TIMEOUT 7200 COMMAND ${conform} --tier full)
  endforeach()
endforeach()
