# What find_package(Tenon) gives:
#
#   Tenon::tenon        The library, for applications.
#   Tenon::plugin_sdk   The headers for plugins, which link no library.
#   Tenon::cli          The `tenon` command.
#   tenon_add_plugin()  Builds a plugin and its manifest.
#   tenon_add_conformance_test()  Runs the conformance suite on it, under CTest.

# Where /lib is a link to /usr/lib this file may be found under /lib, beside which is no include/.
get_filename_component(_tenon_package_dir "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
foreach(_tenon_module Targets Plugin Conformance)
  include("${_tenon_package_dir}/Tenon${_tenon_module}.cmake")
endforeach()

# The C++ headers need C++20. A project in C alone must not be asked for it.
if(CMAKE_CXX_COMPILER_LOADED)
  set_property(TARGET Tenon::headers APPEND PROPERTY INTERFACE_COMPILE_FEATURES cxx_std_20)
endif()
