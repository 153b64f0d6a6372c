cmake_minimum_required(VERSION 3.22)
project(minimal_cpp LANGUAGES CXX)
find_package(Tenon 1.0 REQUIRED)

tenon_add_plugin(minimal_cpp SOURCES plugin.cc)

enable_testing()
tenon_add_conformance_test(conformance PLUGIN tenon_plugin_minimal_cpp)
