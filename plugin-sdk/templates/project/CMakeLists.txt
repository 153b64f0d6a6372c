cmake_minimum_required(VERSION 3.22)
project(tenon_my_plugin LANGUAGES @LANGUAGE@)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Found if `tenon` is on the PATH. Otherwise configure with -DCMAKE_PREFIX_PATH=<Tenon's folder>.
find_package(Tenon @VERSION@ REQUIRED)
find_package(Threads REQUIRED)

# Makes libtenon_my_plugin.so and its manifest, in a folder that holds nothing else. The library
# takes only headers from Tenon.
tenon_add_plugin(my_plugin
  SOURCES @SOURCES@
  LIBRARIES Threads::Threads@MATH@
  OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/plugins"
  INSTALL)
target_compile_options(tenon_plugin_my_plugin PRIVATE -Wall)

enable_testing()
tenon_add_conformance_test(conformance PLUGIN tenon_plugin_my_plugin)
