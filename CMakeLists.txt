cmake_minimum_required(VERSION 3.22)
project(Tenon VERSION 0.1.0 LANGUAGES C CXX)

option(TENON_BUILD_TESTS "Build the tests" ON)
option(TENON_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)
set(TENON_SANITIZE "" CACHE STRING "The value for -fsanitize=, if any")

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(Toolchain)
include(Testing)

foreach(folder c_api plugin-sdk core plugins conformance cli samples benchmarks tests)
  if(EXISTS "${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt")
    add_subdirectory(${folder})
  endif()
endforeach()

include(Install)
tenon_print_summary()
