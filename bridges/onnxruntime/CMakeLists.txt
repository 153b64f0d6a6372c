# scripts/install-onnxruntime-headers.sh puts the headers in the user's cache.
set(cache "$ENV{XDG_CACHE_HOME}")
if(NOT cache)
  set(cache "$ENV{HOME}/.cache")
endif()
find_path(TENON_ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h
  HINTS "${cache}/tenon-dev/onnxruntime-1.24/include"
  PATH_SUFFIXES onnxruntime/core/session onnxruntime
  DOC "The folder of onnxruntime_c_api.h, of ONNX Runtime 1.24 or later")
set(api_version 0)
if(EXISTS "${TENON_ONNXRUNTIME_INCLUDE_DIR}/onnxruntime_c_api.h")
  file(STRINGS "${TENON_ONNXRUNTIME_INCLUDE_DIR}/onnxruntime_c_api.h" api_version
       REGEX "^#define ORT_API_VERSION ")
  string(REGEX MATCH "[0-9]+" api_version "${api_version}")
endif()

# Without the library these are skipped, or in CI fail.
tenon_python_test(onnxruntime_bridge tests/bridge_test.py LABELS unsanitized)
tenon_python_test(onnxruntime_bridge_node_cases tests/node_cases_test.py LABELS unsanitized)
tenon_python_test(onnxruntime_bridge_models tests/models_test.py LABELS unsanitized slow TIMEOUT 3600)

if(NOT api_version GREATER_EQUAL 24)
  tenon_summary("ONNX Runtime bridge: left out, since the headers of ONNX Runtime 1.24 or later are \
missing (run scripts/install-onnxruntime-headers.sh)")
  return()
endif()
if(TENON_SANITIZE)
  tenon_summary("ONNX Runtime bridge: left out, since ONNX Runtime cannot load a sanitized library")
  return()
endif()

find_package(nlohmann_json REQUIRED)
add_library(tenon_onnxruntime MODULE
  borrowed_kernels.cc factory.cc fused_node.cc grouping.cc offered_graph.cc onnx_writer.cc ort.cc
  partition.cc provider.cc settings.cc)
target_include_directories(tenon_onnxruntime PRIVATE "${PROJECT_SOURCE_DIR}")
target_include_directories(tenon_onnxruntime SYSTEM PRIVATE "${TENON_ONNXRUNTIME_INCLUDE_DIR}")
target_link_libraries(tenon_onnxruntime PRIVATE Tenon::tenon tenon_onnx_wire
                      nlohmann_json::nlohmann_json)
target_link_options(tenon_onnxruntime PRIVATE -Wl,--no-undefined
                    "-Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(tenon_onnxruntime PROPERTIES INSTALL_RPATH "$ORIGIN")
install(TARGETS tenon_onnxruntime LIBRARY DESTINATION lib)
tenon_summary("ONNX Runtime bridge: built")
