tenon_core_layer(local SOURCES local_engine.cc precompile.cc LAYERS execution reports)
