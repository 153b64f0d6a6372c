add_library(tenon_headers INTERFACE)
add_library(Tenon::headers ALIAS tenon_headers)
set_target_properties(tenon_headers PROPERTIES EXPORT_NAME headers)
target_include_directories(tenon_headers INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
