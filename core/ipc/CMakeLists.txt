tenon_core_layer(ipc SOURCES channel.cc child.cc message.cc process.cc LAYERS system)
