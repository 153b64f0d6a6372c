# The projects that `tenon new-plugin` writes. One is made of project/, LANGUAGE/shared and
# LANGUAGE/KIND, and its README takes in two of the notes. The kind int8 has ops and a README of
# its own, and shares only node.h. Their plugin is called my_plugin.

# tenon_embed_templates(OUTPUT): writes a row {"path", "text"}, for each file, as C++.
function(tenon_embed_templates output)
  set(root "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  file(GLOB_RECURSE paths RELATIVE "${root}" CONFIGURE_DEPENDS "${root}/*")
  list(FILTER paths INCLUDE REGEX "^(project|notes|c|cpp)/")
  set(rows "")
  foreach(path IN LISTS paths)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${root}/${path}")
    file(READ "${root}/${path}" text)
    string(APPEND rows "{\"${path}\", R\"template(${text})template\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT "${output}" CONTENT "@rows@" @ONLY)
endfunction()

if(NOT TENON_BUILD_TESTS)
  return()
endif()

# These give clang-tidy and editors the sources' flags. The tests build the real projects.
foreach(language c cpp)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${language}/*.c ${language}/*.cc)
  add_library(tenon_templates_${language} OBJECT EXCLUDE_FROM_ALL ${sources})
  target_include_directories(tenon_templates_${language} PRIVATE ${language}/shared)
  target_link_libraries(tenon_templates_${language} PRIVATE Tenon::plugin_sdk)
endforeach()
