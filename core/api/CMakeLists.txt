tenon_core_layer(api
  SOURCES executor.cc graph.cc op.cc options.cc process.cc program.cc runtime.cc tensor.cc type.cc
          worker.cc
  LAYERS compiled_file isolation)
target_compile_definitions(core_api PRIVATE TN_BUILDING_LIBRARY)
set_source_files_properties(runtime.cc PROPERTIES COMPILE_DEFINITIONS TENON_VERSION="${PROJECT_VERSION}")

add_library(tenon SHARED $<TARGET_OBJECTS:core_api>)
add_library(Tenon::tenon ALIAS tenon)
set_target_properties(tenon PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                      LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_link_libraries(tenon PUBLIC tenon_headers PRIVATE core_compiled_file core_isolation)
# Plugins keep pointers to the host's table for good, so the library is never unloaded.
target_link_options(tenon PRIVATE -Wl,-z,nodelete
                    "-Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
add_dependencies(tenon tenon_plugin_reference tenon_worker)
