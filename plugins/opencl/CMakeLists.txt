find_path(TENON_OPENCL_INCLUDE_DIR CL/cl.h)
if(NOT TENON_OPENCL_INCLUDE_DIR)
  tenon_summary("opencl: left out, since CL/cl.h is missing (install ocl-icd-opencl-dev)")
  return()
endif()
include("${PROJECT_SOURCE_DIR}/plugins/gpu/Shaders.cmake")

list(TRANSFORM TENON_GPU_MODULES REPLACE "\\..*" "" OUTPUT_VARIABLE shaders)
list(REMOVE_DUPLICATES shaders)
list(APPEND shaders interface elements map product)
list(TRANSFORM shaders REPLACE ".+" "${TENON_GPU_SHADER_DIR}/\\0.inc")
tenon_embed("${CMAKE_CURRENT_BINARY_DIR}/sources.cc" tenon::opencl
            "${CMAKE_CURRENT_SOURCE_DIR}/dialect.cl" ${shaders})

tenon_add_plugin(opencl INSTALL OUTPUT_DIRECTORY "${TENON_PLUGIN_DIR}"
  SOURCES device.cc driver.cc plugin.cc "${CMAKE_CURRENT_BINARY_DIR}/sources.cc"
  LIBRARIES tenon_gpu)
target_include_directories(tenon_plugin_opencl SYSTEM PRIVATE "${TENON_OPENCL_INCLUDE_DIR}")
target_compile_definitions(tenon_plugin_opencl PRIVATE TENON_VERSION="${PROJECT_VERSION}")
tenon_summary("opencl: built")
