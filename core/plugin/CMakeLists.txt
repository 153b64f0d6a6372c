find_package(nlohmann_json REQUIRED)

tenon_core_layer(plugin
  SOURCES call_context.cc catalog.cc device.cc manifest.cc plugin.cc precompiled.cc tables.cc
          target_backend.cc view.cc
  LAYERS ops
  LIBRARIES nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
