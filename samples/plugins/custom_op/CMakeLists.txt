cmake_minimum_required(VERSION 3.22)
project(custom_op LANGUAGES CXX)
find_package(Tenon 1.0 REQUIRED)

tenon_add_plugin(gated SOURCES plugin.cc)

add_executable(app app.cc)
target_link_libraries(app PRIVATE Tenon::tenon)

enable_testing()
tenon_add_conformance_test(conformance PLUGIN tenon_plugin_gated)
