tenon_core_layer(local SOURCES local_engine.cc LAYERS execution reports)
