add_library(tenon_reference_kernels OBJECT
  attention.cc cast.cc containers.cc convolution.cc copying.cc elementwise.cc gather.cc
  generators.cc indexing.cc kernels.cc matrix.cc movement.cc normalization.cc pattern.cc
  pooling.cc product.cc quantization.cc recurrent.cc reduction.cc resize.cc sampling.cc
  selection.cc signal.cc text.cc unicode.cc values.cc window.cc)
target_include_directories(tenon_reference_kernels PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(tenon_reference_kernels PUBLIC Tenon::plugin_sdk utf8proc::utf8proc)
# Fused multiply-adds would make the oracle's results depend on the processor.
target_compile_options(tenon_reference_kernels PRIVATE -ffp-contract=off)

tenon_add_plugin(reference SOURCES plugin.cc LIBRARIES tenon_reference_kernels
                 OUTPUT_DIRECTORY ${TENON_PLUGIN_DIR} INSTALL)
target_compile_definitions(tenon_plugin_reference
                           PRIVATE TENON_REFERENCE_VERSION="${PROJECT_VERSION}")
