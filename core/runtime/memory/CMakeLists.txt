tenon_core_layer(memory SOURCES memory.cc queue.cc weight_store.cc LAYERS plugin)

tenon_test(item_list_test SOURCES item_list_test.cc LIBRARIES core_memory)
