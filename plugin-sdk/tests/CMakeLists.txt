tenon_test(quantization_test SOURCES quantization_test.cc LIBRARIES Tenon::plugin_sdk)
