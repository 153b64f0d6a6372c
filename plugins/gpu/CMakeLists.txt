# What opencl and vulkan share: see backend.h. It is built only if one of them is, and not installed.
add_library(tenon_gpu STATIC EXCLUDE_FROM_ALL
  backend.cc limits.cc lowering.cc
  ops/decoder.cc ops/elementwise.cc ops/movement.cc ops/product.cc ops/product_schedule.cc
  ops/quantized_weights.cc ops/recurrent.cc ops/reduction.cc)
target_include_directories(tenon_gpu PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(tenon_gpu PUBLIC Tenon::plugin_sdk ${CMAKE_DL_LIBS})
# Stated here too, for a vendor's copy of this folder.
set_target_properties(tenon_gpu PROPERTIES POSITION_INDEPENDENT_CODE ON)
