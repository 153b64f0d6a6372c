# One plugin for each kind of device, and one with ops of its own.
add_library(tenon_primitive_kernels OBJECT primitive_kernels.cc)
target_link_libraries(tenon_primitive_kernels PUBLIC tenon_reference_kernels Threads::Threads)

foreach(name first_versions primitives opaque whole)
  tenon_add_plugin(${name} SOURCES ${name}.cc LIBRARIES tenon_primitive_kernels tenon_reference_kernels
                   OUTPUT_DIRECTORY ${TENON_TEST_PLUGIN_DIR})
endforeach()
tenon_add_plugin(forms SOURCES forms.cc LIBRARIES tenon_reference_kernels
                 OUTPUT_DIRECTORY ${TENON_TEST_PLUGIN_DIR})
tenon_add_plugin(acme SOURCES acme.cc OUTPUT_DIRECTORY ${TENON_TEST_PLUGIN_DIR})
