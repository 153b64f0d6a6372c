cmake_minimum_required(VERSION 3.22)
project(minimal_c LANGUAGES C)
find_package(Tenon 1.0 REQUIRED)

tenon_add_plugin(minimal_c SOURCES plugin.c)

enable_testing()
tenon_add_conformance_test(conformance PLUGIN tenon_plugin_minimal_c)
