tenon_core_layer(kernels SOURCES claims.cc evaluator.cc kernel.cc launch_services.cc target.cc
                 LAYERS memory passes)
