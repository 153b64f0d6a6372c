find_path(TENON_VULKAN_INCLUDE_DIR vulkan/vulkan_core.h)
find_program(TENON_GLSLANG NAMES glslangValidator glslang)
if(NOT TENON_VULKAN_INCLUDE_DIR OR NOT TENON_GLSLANG)
  tenon_summary("vulkan: left out, since it needs libvulkan-dev and glslang-tools")
  return()
endif()
include("${PROJECT_SOURCE_DIR}/plugins/gpu/Shaders.cmake")

# Compiles MODULE, which is a shader and its arithmetic, into NAME.spv, and adds that to `modules`.
# Further arguments name the macros of dialect.comp that are 1.
function(compile_module name module)
  string(REGEX REPLACE "\\..*" "" shader ${module})
  set(parts dialect.comp math.comp)
  list(TRANSFORM parts PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
  list(APPEND parts "${TENON_GPU_SHADER_DIR}/interface.inc" "${TENON_GPU_SHADER_DIR}/elements.inc")
  if(shader MATCHES "^([a-z]+)_")
    list(APPEND parts "${TENON_GPU_SHADER_DIR}/${CMAKE_MATCH_1}.inc")
  endif()
  list(APPEND parts "${TENON_GPU_SHADER_DIR}/${shader}.inc")
  set(glslang ${TENON_GLSLANG})
  if(MATRICES IN_LIST ARGN)
    list(APPEND parts "${CMAKE_CURRENT_SOURCE_DIR}/product_matrices.comp")
    set(glslang ${glslang_for_matrices})
  endif()
  list(JOIN parts "\"\n#include \"" includes)
  string(REGEX MATCH "\\.f" floating ${module})
  string(REGEX MATCH "64$" wide ${module})
  set(stem "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  file(GENERATE OUTPUT "${stem}.comp" CONTENT "#version 450
#extension GL_GOOGLE_include_directive : require
#define FLOATING $<BOOL:${floating}>
#define WIDE $<BOOL:${wide}>
#define EXTENDED $<IN_LIST:EXTENDED,${ARGN}>
#define INTEGER_DOT $<IN_LIST:INTEGER_DOT,${ARGN}>
#define MATRICES $<IN_LIST:MATRICES,${ARGN}>
#include \"${includes}\"
")
  add_custom_command(OUTPUT "${stem}.spv"
    COMMAND ${glslang} --quiet -g0 --target-env vulkan1.1 -I/ "${stem}.comp" -o "${stem}.spv"
    DEPENDS "${stem}.comp" ${parts} VERBATIM)
  set(modules ${modules} "${stem}.spv" PARENT_SCOPE)
endfunction()

set(modules "")
foreach(module IN LISTS TENON_GPU_MODULES)
  compile_module(${module} ${module})
  if(module MATCHES "32$")
    compile_module(${module}.extended ${module} EXTENDED)
  endif()
endforeach()
compile_module(product_round.f32 product_round.f32)
compile_module(product_integer_cells.f32 product_cells.f32 INTEGER_DOT)

# Cooperative matrices need glslang 13.
set(TENON_NEWER_GLSLANG "" CACHE FILEPATH "A glslang for cooperative matrices, if the usual one is too old")
set(glslang_for_matrices ${TENON_GLSLANG})
if(EXISTS "${TENON_NEWER_GLSLANG}")
  set(glslang_for_matrices ${TENON_NEWER_GLSLANG})
endif()
execute_process(COMMAND ${glslang_for_matrices} --version OUTPUT_VARIABLE version)
string(REGEX MATCH "Version: [0-9]+:([0-9]+)" version "${version}")
set(lacks "")
if(CMAKE_MATCH_1 GREATER_EQUAL 13)
  compile_module(product_matrices.f32.extended product_tiled.f32 EXTENDED MATRICES)
else()
  set(lacks ", without cooperative matrices, which need glslang 13")
endif()
tenon_embed("${CMAKE_CURRENT_BINARY_DIR}/modules.cc" tenon::vulkan ${modules})

tenon_add_plugin(vulkan INSTALL OUTPUT_DIRECTORY "${TENON_PLUGIN_DIR}"
  SOURCES device.cc driver.cc matrices.cc plugin.cc queue.cc spirv.cc
          "${CMAKE_CURRENT_BINARY_DIR}/modules.cc"
  LIBRARIES tenon_gpu)
target_include_directories(tenon_plugin_vulkan SYSTEM PRIVATE "${TENON_VULKAN_INCLUDE_DIR}")
target_compile_definitions(tenon_plugin_vulkan PRIVATE TENON_VERSION="${PROJECT_VERSION}")
tenon_summary("vulkan: built${lacks}")
