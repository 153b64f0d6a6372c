# Precompiled system headers, which take a quarter or more off the time of most source files.
#
# Making one costs as much as several files gain, so targets share it if they need the same headers
# and are compiled with the same options. A source file with options of its own must set
# SKIP_PRECOMPILE_HEADERS. scripts/tidy.py compiles without them, and so finds a missing #include.

set(TENON_HEADERS_plain
    algorithm array atomic chrono cmath filesystem functional map memory mutex optional set span
    stdexcept string string_view unordered_map variant vector)
set(TENON_HEADERS_core ${TENON_HEADERS_plain} absl/container/inlined_vector.h absl/status/statusor.h)
set(TENON_HEADERS_json ${TENON_HEADERS_plain} nlohmann/json.hpp)
set(TENON_HEADERS_test ${TENON_HEADERS_plain} gtest/gtest.h)

# These show that the public headers stand alone, or take flags from elsewhere.
set(TENON_NOT_PRECOMPILED c_api plugin-sdk python samples tests/compatibility tests/fuzz)
list(TRANSFORM TENON_NOT_PRECOMPILED PREPEND "${PROJECT_SOURCE_DIR}/")

# Sets `result` to the targets of `folder` and of the folders below it.
function(tenon_targets_under result folder)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  get_directory_property(children DIRECTORY "${folder}" SUBDIRECTORIES)
  list(REMOVE_ITEM children ${TENON_NOT_PRECOMPILED})
  foreach(child IN LISTS children)
    tenon_targets_under(below "${child}")
    list(APPEND targets ${below})
  endforeach()
  set(${result} "${targets}" PARENT_SCOPE)
endfunction()

# Sets `result` to the name of the list above that suits `target`.
function(tenon_headers_for result target)
  get_target_property(libraries ${target} LINK_LIBRARIES)
  if(libraries MATCHES "GTest::")
    set(${result} test PARENT_SCOPE)
  elseif(target MATCHES "^core_")
    set(${result} core PARENT_SCOPE)
  elseif(target MATCHES "^tenon_(cli|conformance)")
    set(${result} json PARENT_SCOPE)
  else()
    set(${result} plain PARENT_SCOPE)
  endif()
endfunction()

# Call this once every target has been declared.
function(tenon_precompile_headers)
  tenon_targets_under(targets "${PROJECT_SOURCE_DIR}")
  set(groups)
  foreach(target IN LISTS targets)
    get_property(sources TARGET ${target} PROPERTY SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cc$")
    get_property(options TARGET ${target} PROPERTY COMPILE_OPTIONS)
    get_property(standard TARGET ${target} PROPERTY CXX_STANDARD)
    get_property(visibility TARGET ${target} PROPERTY CXX_VISIBILITY_PRESET)
    get_property(type TARGET ${target} PROPERTY TYPE)
    if(NOT sources OR NOT standard EQUAL CMAKE_CXX_STANDARD OR NOT visibility STREQUAL "hidden")
      continue()
    endif()
    if(type STREQUAL "EXECUTABLE")
      list(APPEND options -fPIE)
    endif()
    tenon_headers_for(kind ${target})
    string(MD5 hash "${options}")
    string(SUBSTRING ${hash} 0 6 hash)
    set(group headers_${kind}_${hash})
    list(APPEND groups ${group})
    list(APPEND ${group}_targets ${target})
    list(APPEND ${group}_sources ${sources})
    set(${group}_options ${options})
    list(TRANSFORM TENON_HEADERS_${kind} REPLACE ".+" "$<$<COMPILE_LANGUAGE:CXX>:<\\0$<ANGLE-R>>"
         OUTPUT_VARIABLE ${group}_headers)
  endforeach()

  list(REMOVE_DUPLICATES groups)
  file(CONFIGURE OUTPUT empty.cc CONTENT "")
  foreach(group IN LISTS groups)
    list(LENGTH ${group}_sources count)
    if(count LESS 6)
      continue()
    endif()
    add_library(${group} OBJECT EXCLUDE_FROM_ALL "${PROJECT_BINARY_DIR}/empty.cc")
    set_target_properties(${group} PROPERTIES COMPILE_OPTIONS "${${group}_options}")
    if("-fPIE" IN_LIST ${group}_options)
      set_target_properties(${group} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
    endif()
    if(group MATCHES "^headers_test")
      target_link_libraries(${group} PRIVATE GTest::gtest)
    endif()
    target_precompile_headers(${group} PRIVATE ${${group}_headers})
    foreach(target IN LISTS ${group}_targets)
      target_precompile_headers(${target} REUSE_FROM ${group})
    endforeach()
  endforeach()
endfunction()
