find_package(hwy CONFIG REQUIRED)

# Arithmetic on plain arrays, which knows nothing of the plugin ABI.
add_library(tenon_cpu_compute STATIC
  simd/blocks.cc simd/bytes.cc simd/cache.cc simd/integer_winograd.cc simd/isa.cc simd/pixels.cc
  simd/rows.cc simd/tiles.cc
  compute/attention.cc compute/convolution.cc compute/convolution_input.cc compute/fourier.cc
  compute/frame_stack.cc compute/gemm.cc compute/machine.cc compute/packing.cc compute/pooling.cc
  compute/strided.cc compute/winograd.cc compute/winograd_guard.cc
  integer/block_matrix.cc integer/convolution.cc integer/depthwise.cc integer/pooling.cc
  integer/winograd.cc)
target_include_directories(tenon_cpu_compute PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(tenon_cpu_compute PRIVATE hwy::hwy)
# The routines say where they want a fused multiply-add, so that results do not hang on a compiler.
target_compile_options(tenon_cpu_compute PRIVATE -ffp-contract=off)

tenon_add_plugin(cpu INSTALL OUTPUT_DIRECTORY "${TENON_PLUGIN_DIR}"
  SOURCES
    plugin.cc
    kernels/activation.cc kernels/folds.cc kernels/kernels.cc kernels/layout.cc kernels/matmul.cc
    kernels/movement.cc kernels/product.cc kernels/sums.cc
    kernels/elementwise/arithmetic.cc kernels/elementwise/casts.cc kernels/elementwise/chain.cc
    kernels/elementwise/functions.cc kernels/elementwise/program.cc
    kernels/images/blocks.cc kernels/images/pooling.cc kernels/images/resize.cc
    kernels/images/sampling.cc kernels/images/transposed_conv.cc
    kernels/indexing/arrange.cc kernels/indexing/gather.cc kernels/indexing/indexed_copy.cc
    kernels/indexing/selection.cc
    kernels/quantized/conversion.cc kernels/quantized/elementwise.cc kernels/quantized/pooling.cc
    kernels/quantized/product.cc kernels/quantized/weight_only.cc
    kernels/sequences/attention.cc kernels/sequences/fourier.cc
    kernels/sequences/linear_attention.cc kernels/sequences/recurrent.cc kernels/sequences/rotary.cc
    rewrite/chains.cc rewrite/patterns.cc rewrite/rewrite.cc
  LIBRARIES tenon_cpu_compute tenon_reference_kernels)
target_compile_definitions(tenon_plugin_cpu PRIVATE TENON_VERSION="${PROJECT_VERSION}")
# These have plain loops, which GCC vectorises only so.
set_source_files_properties(
  compute/attention.cc compute/strided.cc kernels/folds.cc kernels/matmul.cc
  kernels/elementwise/casts.cc kernels/elementwise/functions.cc kernels/images/blocks.cc
  kernels/images/sampling.cc kernels/quantized/conversion.cc kernels/sequences/rotary.cc
  PROPERTIES COMPILE_OPTIONS "-ftree-vectorize;-fno-trapping-math")

tenon_test(cpu_compute_test SOURCES simd/rows_test.cc compute/convolution_test.cc
           LIBRARIES tenon_cpu_compute)
find_package(nlohmann_json REQUIRED)
tenon_test(cpu_rewrite_test SOURCES rewrite/rewrite_test.cc LABELS threads
           LIBRARIES tenon tenon_cpu_compute nlohmann_json::nlohmann_json
           DEPENDS tenon_plugin_cpu tenon_plugin_reference)

# Conformance with each lesser instruction set forced; the best one has the suite's own tests.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(lesser_isas avx2 portable)
else()
  set(lesser_isas portable)
endif()
foreach(isa ${lesser_isas})
  tenon_command_test(conform_cpu_${isa} LABELS slow
    COMMAND "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/tenon" conform --device cpu --option cpu.isa=${isa})
endforeach()
tenon_command_test(conform_cpu_fast LABELS slow
  COMMAND "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/tenon" conform --device cpu --precision fast)
