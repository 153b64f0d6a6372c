# The software driver takes OpenVINO's headers and libraries from its Python package. Importing that
# package would send telemetry, so it is only looked up.
execute_process(
  COMMAND "${TENON_PYTHON}" -c
          "import importlib.util as u; print(u.find_spec('openvino').submodule_search_locations[0])"
  OUTPUT_VARIABLE openvino OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
file(GLOB openvino_library "${openvino}/libs/libopenvino.so*")
if(openvino AND openvino_library AND NOT CMAKE_CROSSCOMPILING)
  add_library(tenon_npu_simulator MODULE driver.cc empty_tables.c graph_calls.cc limits.cc
              network.cc)
  set_target_properties(tenon_npu_simulator PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/test-drivers")
  target_include_directories(tenon_npu_simulator PRIVATE "${PROJECT_SOURCE_DIR}")
  target_include_directories(tenon_npu_simulator SYSTEM PRIVATE "${openvino}/include"
                             "${TENON_LEVEL_ZERO_INCLUDE_DIR}")
  target_link_libraries(tenon_npu_simulator PRIVATE ${openvino_library} ${CMAKE_DL_LIBS})
  # Like any driver it is not sanitized, and must outlast the loader's dlclose. -Bsymbolic keeps its
  # table getters apart from the loader's, which have the same names.
  target_compile_options(tenon_npu_simulator PRIVATE -fno-sanitize=all)
  target_link_options(tenon_npu_simulator PRIVATE -fno-sanitize=all -Wl,-z,nodelete -Wl,-Bsymbolic)

  # Enough for the system's loader to find the driver.
  set(simulated "ZE_ENABLE_ALT_DRIVERS=$<TARGET_FILE:tenon_npu_simulator>")
  set(simulated "${simulated}" PARENT_SCOPE)
  tenon_test(npu_driver_test SOURCES driver_test.cc LIBRARIES ze_loader DEPENDS tenon_npu_simulator
             LABELS unsanitized ENVIRONMENT "${simulated}")
  target_include_directories(npu_driver_test PRIVATE "${PROJECT_SOURCE_DIR}")
else()
  tenon_summary("NPU simulator: left out, since ${TENON_PYTHON} has no openvino package")
endif()

# intel_compiler/check.py builds this for Windows. Here it only gets the project's warnings and lint.
add_library(npu_intel_compiler_client OBJECT intel_compiler/compile.c)

tenon_command_test(npu_openvino_client_test LABELS unsanitized
  COMMAND "${with_simulator}" --loader current ${pytest}
          "${CMAKE_CURRENT_SOURCE_DIR}/openvino_client_test.py")
