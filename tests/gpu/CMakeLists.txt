set(expected --expected "${PROJECT_SOURCE_DIR}/tests/onnx/expected_failures.txt")
set(opencl_loader OpenCL)
set(vulkan_loader vulkan)
foreach(plugin opencl vulkan)
  find_library(TENON_LOADER_OF_${plugin} ${${plugin}_loader})
  if(NOT TARGET tenon_plugin_${plugin} OR NOT TENON_LOADER_OF_${plugin})
    continue()
  endif()
  add_library(faulty_${plugin} MODULE faulty_${plugin}.c)
  set_target_properties(faulty_${plugin} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${TENON_TEST_PLUGIN_DIR}")
  string(TOUPPER ${plugin} upper)
  target_include_directories(faulty_${plugin} SYSTEM PRIVATE "${TENON_${upper}_INCLUDE_DIR}")
  # The plugin finds through this library all the functions that it does not replace.
  target_link_libraries(faulty_${plugin} PRIVATE
    -Wl,--no-as-needed ${TENON_LOADER_OF_${plugin}} ${CMAKE_DL_LIBS})

  tenon_python_test(gpu_${plugin} plugins_test.py ARGS -k ${plugin} LABELS unsanitized)
  tenon_command_test(onnx_node_cases_${plugin}
    COMMAND onnx_cases --devices ${plugin} ${expected} --at-least 1700 LABELS unsanitized slow)
  # Few shaders, so that it is cheap enough for the sanitizers.
  tenon_command_test(onnx_product_cases_${plugin}
    COMMAND onnx_cases --devices ${plugin} ${expected} --filter test_gemm --filter test_conv_with)
endforeach()

if(TARGET faulty_vulkan)
  tenon_command_test(gpu_shaders_under_radv LABELS unsanitized
    COMMAND ${TENON_PYTHON} "${CMAKE_CURRENT_SOURCE_DIR}/shader_report.py" --radv navi21)
endif()
