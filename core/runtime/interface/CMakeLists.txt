tenon_core_layer(interface SOURCES bindings.cc executor.cc program.cc LAYERS kernels)
