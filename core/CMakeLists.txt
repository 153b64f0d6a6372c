find_package(absl REQUIRED)

# tenon_core_layer(NAME SOURCES ... [LAYERS ...] [LIBRARIES ...])
# Makes the library core_NAME of the current folder. Its headers are included as "core/NAME/...",
# through a folder that holds only a link to it, so a layer sees none but those in LAYERS and below.
function(tenon_core_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LAYERS;LIBRARIES")
  set(view "${PROJECT_BINARY_DIR}/layers/${name}")
  file(MAKE_DIRECTORY "${view}/core")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${view}/core/${name}" SYMBOLIC)
  add_library(core_${name} STATIC ${arg_SOURCES})
  target_include_directories(core_${name} PUBLIC "${view}")
  list(TRANSFORM arg_LAYERS PREPEND core_)
  target_link_libraries(core_${name} PUBLIC ${arg_LAYERS} ${arg_LIBRARIES})
endfunction()

foreach(layer base types graph ops onnx passes plugin runtime api)
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${layer}/CMakeLists.txt")
    add_subdirectory(${layer})
  endif()
endforeach()
