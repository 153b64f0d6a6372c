# ops/ has a file of kernels for each family of ops. What the families share is in this folder.
add_library(tenon_reference_kernels OBJECT
  copying.cc indexing.cc kernels.cc pattern.cc product.cc resizing.cc temporaries.cc unicode.cc values.cc
  window.cc
  ops/attention.cc ops/cast.cc ops/containers.cc ops/convolution.cc ops/elementwise.cc
  ops/gather.cc ops/generators.cc ops/gguf.cc ops/linear_attention.cc ops/matrix.cc ops/movement.cc
  ops/normalization.cc ops/packing.cc ops/pooling.cc ops/quantization.cc ops/recurrent.cc
  ops/reduction.cc ops/resize.cc ops/sampling.cc ops/selection.cc ops/signal.cc ops/text.cc)
target_include_directories(tenon_reference_kernels PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(tenon_reference_kernels PUBLIC Tenon::plugin_sdk utf8proc::utf8proc)
# Fused multiply-adds would make the oracle's results depend on the processor.
target_compile_options(tenon_reference_kernels PRIVATE -ffp-contract=off)

tenon_add_plugin(reference SOURCES plugin.cc LIBRARIES tenon_reference_kernels
                 OUTPUT_DIRECTORY ${TENON_PLUGIN_DIR} INSTALL)
target_compile_definitions(tenon_plugin_reference
                           PRIVATE TENON_REFERENCE_VERSION="${PROJECT_VERSION}")
