find_package(hwy CONFIG REQUIRED)

# Arithmetic on plain arrays, which knows nothing of the plugin ABI.
add_library(tenon_cpu_compute STATIC
  simd/isa.cc simd/pixels.cc simd/rows.cc simd/tiles.cc
  compute/attention.cc compute/convolution.cc compute/gemm.cc compute/machine.cc
  compute/packing.cc compute/pooling.cc compute/strided.cc compute/winograd.cc)
target_include_directories(tenon_cpu_compute PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(tenon_cpu_compute PRIVATE hwy::hwy)
# The routines say where they want a fused multiply-add, so that results do not hang on a compiler.
target_compile_options(tenon_cpu_compute PRIVATE -ffp-contract=off)

# GCC vectorises the plain loops over bytes only with this.
set_source_files_properties(compute/convolution.cc PROPERTIES
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>")

tenon_test(cpu_compute_test SOURCES simd/rows_test.cc compute/convolution_test.cc
           LIBRARIES tenon_cpu_compute)
