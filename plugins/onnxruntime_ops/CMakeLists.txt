# The op library for com.microsoft. Each family of ops has a file, and recipe.h is what they share.
tenon_add_plugin(onnxruntime_ops
  SOURCES aliases.cc attention.cc block_quantized.cc fused.cc integer_products.cc normalization.cc
          plugin.cc qlinear.cc recipe.cc
  DOMAINS com.microsoft OUTPUT_DIRECTORY ${TENON_PLUGIN_DIR} INSTALL)
target_include_directories(tenon_plugin_onnxruntime_ops PRIVATE "${PROJECT_SOURCE_DIR}")
target_compile_definitions(tenon_plugin_onnxruntime_ops
                           PRIVATE TENON_ONNXRUNTIME_OPS_VERSION="${PROJECT_VERSION}")
