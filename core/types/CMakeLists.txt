tenon_core_layer(types SOURCES shape.cc tensor.cc type_spec.cc LAYERS system)
tenon_test(type_spec_test SOURCES type_spec_test.cc LIBRARIES core_types)
