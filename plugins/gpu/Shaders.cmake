# For the plugins that link tenon_gpu: which shaders there are, and a way to embed them.

set(TENON_GPU_SHADER_DIR "${CMAKE_CURRENT_LIST_DIR}/shaders")

# Each shader, with the arithmetic types in which the lowering dispatches it. A shader
# FAMILY_NAME follows FAMILY.inc, and all follow interface.inc and elements.inc.
set(TENON_GPU_MODULES
  append.i32 attention.f32 embed.f32 recur.f32 rotate.f32
  divide.i32 divide.i64
  index.f32 index.f64 index.i32 index.i64
  map_basic.f32 map_basic.f64 map_basic.i32 map_basic.i64 map_elementary.f32 map_elementary.f64
  move.i32
  normalize.f32 normalize.f64
  pool.f32 pool.f64 pool.i32
  product_cells.f32 product_depthwise.f32 product_direct.f32 product_pack.f32 product_tiled.f32
  product_vector.f32
  product_plain.f32 product_plain.f64 product_plain.i32 product_plain.i64
  reduce.f32 reduce.f64 reduce.i32 reduce.i64
  scan.f32 scan.f64 scan.i32 scan.i64)

# tenon_embed(OUTPUT.cc NAMESPACE FILES...)
# Writes a source file that defines `std::string_view NAMESPACE::Embedded(std::string_view name)`.
# It gives the bytes, aligned to 4, of the file with that name, or nothing.
function(tenon_embed output namespace)
  add_custom_command(OUTPUT "${output}"
    COMMAND ${CMAKE_COMMAND} "-DOUTPUT=${output}" "-DNAMESPACE=${namespace}" "-DFILES=${ARGN}"
            -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    DEPENDS ${ARGN} "${CMAKE_CURRENT_FUNCTION_LIST_FILE}" VERBATIM)
endfunction()

if(CMAKE_SCRIPT_MODE_FILE STREQUAL CMAKE_CURRENT_LIST_FILE)
  file(WRITE "${OUTPUT}" "#include <string_view>\nnamespace ${NAMESPACE} {\n"
                         "std::string_view Embedded(std::string_view name) {\n")
  foreach(path IN LISTS FILES)
    get_filename_component(name "${path}" NAME)
    file(READ "${path}" bytes HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
    file(APPEND "${OUTPUT}" "  if (name == \"${name}\") {\n"
                            "    alignas(4) static const char kData[] = \"${bytes}\";\n"
                            "    return {kData, sizeof kData - 1};\n  }\n")
  endforeach()
  file(APPEND "${OUTPUT}" "  return {};\n}\n}\n")
endif()
