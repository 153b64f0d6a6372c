tenon_core_layer(memory SOURCES memory.cc queue.cc weight_store.cc LAYERS plugin)
