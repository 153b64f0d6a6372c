# tenon_add_plugin(NAME SOURCES ... [LIBRARIES ...] [DOMAINS ...] [OUTPUT_DIRECTORY DIR] [INSTALL])
#
# Makes the target tenon_plugin_NAME: libtenon_NAME.so, which exports only tn_plugin_entry, with its
# manifest NAME.json beside it. INSTALL installs both to lib/tenon/plugins, where a Tenon under the
# same prefix finds them. A vendor's plugin also gets a manifest in share/tenon/plugins, through
# which any Tenon finds it if the prefix is /usr, /usr/local or ~/.local. DOMAINS are those of
# the plugin's own ops: Tenon opens it when a model has an op of one of them.
function(tenon_add_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "INSTALL" "OUTPUT_DIRECTORY" "SOURCES;LIBRARIES;DOMAINS")
  if(NOT name MATCHES "^[a-z0-9_]+$")
    message(FATAL_ERROR "A plugin's name has only lower-case letters, digits and '_': ${name}")
  endif()
  if(NOT arg_OUTPUT_DIRECTORY)
    set(arg_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  endif()
  set(target tenon_plugin_${name})
  add_library(${target} MODULE ${arg_SOURCES})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME tenon_${name} LIBRARY_OUTPUT_DIRECTORY "${arg_OUTPUT_DIRECTORY}"
    C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  if(CMAKE_CXX_COMPILER_LOADED)
    target_compile_features(${target} PRIVATE cxx_std_20)
  endif()
  target_link_libraries(${target} PRIVATE Tenon::plugin_sdk ${arg_LIBRARIES})
  target_link_options(${target} PRIVATE -Wl,--build-id
    "-Wl,--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map")
  if(NOT TENON_SANITIZE)
    target_link_options(${target} PRIVATE -Wl,--no-undefined)
  endif()

  set(manifest "${arg_OUTPUT_DIRECTORY}/${name}.json")
  _tenon_write_manifest("${manifest}" ${name} "" ${arg_DOMAINS})
  if(NOT arg_INSTALL)
    return()
  endif()
  install(TARGETS ${target} LIBRARY DESTINATION lib/tenon/plugins)
  install(FILES "${manifest}" DESTINATION lib/tenon/plugins)
  get_target_property(outside_tenon Tenon::plugin_sdk IMPORTED)
  if(outside_tenon)
    set(manifest "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/${name}.json")
    _tenon_write_manifest("${manifest}" ${name} "../../../lib/tenon/plugins/" ${arg_DOMAINS})
    install(FILES "${manifest}" DESTINATION share/tenon/plugins)
  endif()
endfunction()

# `folder` leads from where the manifest will lie to the library. The domains follow it.
function(_tenon_write_manifest path name folder)
  set(domains "")
  foreach(domain IN LISTS ARGN)
    if(NOT domain MATCHES "^[A-Za-z0-9_.]+$")
      message(FATAL_ERROR "A domain has only letters, digits, '_' and '.': ${domain}")
    endif()
  endforeach()
  if(ARGN)
    list(JOIN ARGN "\", \"" domains)
    set(domains "\n  \"domains\": [\"${domains}\"],")
  endif()
  file(GENERATE OUTPUT "${path}" CONTENT "{
  \"manifest_version\": 1,
  \"name\": \"${name}\",${domains}
  \"library\": \"${folder}$<TARGET_FILE_NAME:tenon_plugin_${name}>\"
}
")
endfunction()
