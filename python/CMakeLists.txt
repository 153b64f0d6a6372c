# The package `tenon`: in python/tenon of the build tree and, under scikit-build-core, in a wheel.

macro(leave_out reason)
  if(SKBUILD)
    message(FATAL_ERROR "The wheel cannot be built: ${reason}")
  endif()
  tenon_summary("python: left out, since ${reason}")
  if("$ENV{CI}" STREQUAL "true" AND NOT TENON_SANITIZE)
    tenon_command_test(python_package COMMAND ${CMAKE_COMMAND} -E false)
  endif()
  return()
endmacro()

if(TENON_SANITIZE OR CMAKE_CROSSCOMPILING)
  leave_out("the interpreter could not load this build")
endif()
if(TENON_PYTHON AND NOT SKBUILD)
  set(Python_EXECUTABLE "${TENON_PYTHON}")
endif()
find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
if(NOT Python_FOUND)
  leave_out("there is no Python 3.11 or later with its headers (python3-dev)")
endif()
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
unset(nanobind_DIR CACHE)  # It may be that of another Python.
find_package(nanobind 3.1 CONFIG QUIET HINTS "${nanobind_folder}")
if(NOT nanobind_FOUND)
  leave_out("${Python_EXECUTABLE} has no nanobind 3.1 or later")
endif()

set(package "${CMAKE_CURRENT_BINARY_DIR}/tenon")
nanobind_add_module(tenon_python NOMINSIZE STABLE_ABI NB_SUPPRESS_WARNINGS NB_DOMAIN tenon
  bindings/interrupts.cc bindings/programs.cc bindings/tensors.cc bindings/tracing.cc)
set_target_properties(tenon_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY "${package}")
target_link_libraries(tenon_python PRIVATE Tenon::tenon Threads::Threads xxhash::xxhash)
add_dependencies(tenon_python tenon_plugin_cpu)
# Python's share of a call outweighs all that optimising this would save.
set_source_files_properties(bindings/tracing.cc PROPERTIES COMPILE_OPTIONS -Og)
# Warnings in nanobind's own sources are not ours to mend.
target_compile_options(nanobind-static PRIVATE -w)

file(GLOB sources CONFIGURE_DEPENDS tenon/*.py tenon/*.pyi tenon/py.typed)
file(MAKE_DIRECTORY "${package}")
foreach(source IN LISTS sources ITEMS "${PROJECT_BINARY_DIR}/bin")
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK "${source}" "${package}/${name}" SYMBOLIC)
endforeach()
tenon_summary("python: built, for Python ${Python_VERSION}")

if(SKBUILD)
  include(Wheel.cmake)
endif()
if(TENON_BUILD_TESTS)
  add_subdirectory(tests)
endif()
