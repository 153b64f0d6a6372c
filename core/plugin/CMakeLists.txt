find_package(nlohmann_json REQUIRED)

tenon_core_layer(plugin
  SOURCES call_context.cc catalog.cc compile_cache.cc device.cc manifest.cc plugin.cc tables.cc
          view.cc
  LAYERS ops
  LIBRARIES nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
tenon_test(compile_cache_test SOURCES compile_cache_test.cc LIBRARIES core_plugin)
