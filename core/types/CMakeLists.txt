tenon_core_layer(types SOURCES shape.cc tensor.cc type_spec.cc LAYERS base)
