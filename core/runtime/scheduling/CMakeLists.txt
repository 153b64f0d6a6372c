tenon_core_layer(scheduling SOURCES schedule.cc stage_builder.cc LAYERS placement)
