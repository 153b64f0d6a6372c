add_library(tenon_plugin_sdk INTERFACE)
add_library(Tenon::plugin_sdk ALIAS tenon_plugin_sdk)
set_target_properties(tenon_plugin_sdk PROPERTIES EXPORT_NAME plugin_sdk)
target_include_directories(tenon_plugin_sdk INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(tenon_plugin_sdk INTERFACE tenon_headers)

include(cmake/TenonPlugin.cmake)

add_subdirectory(templates)
if(TENON_BUILD_TESTS)
  add_subdirectory(tests)
endif()
