add_library(tenon_faults_base OBJECT device.cc kernels.cc plugin.cc rewrites.cc)
target_include_directories(tenon_faults_base PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(tenon_faults_base PRIVATE Tenon::plugin_sdk)
target_compile_options(tenon_faults_base PRIVATE -O1)

add_custom_target(tenon_faults)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS faults.txt)
file(STRINGS faults.txt rows REGEX "^[a-z]")
foreach(row IN LISTS rows)
  string(REGEX MATCH "^([a-z0-9_]+) +([a-z]+)" matched "${row}")
  set(fault ${CMAKE_MATCH_1})
  file(CONFIGURE OUTPUT ${fault}.c
       CONTENT "const char kFaultName[] = \"@fault@\", kFaultKind[] = \"@CMAKE_MATCH_2@\";\n")
  set(target tenon_fault_${fault})
  add_library(${target} MODULE "${CMAKE_CURRENT_BINARY_DIR}/${fault}.c")
  target_link_libraries(${target} PRIVATE tenon_faults_base Threads::Threads)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${fault}
                        LIBRARY_OUTPUT_DIRECTORY "${TENON_TEST_PLUGIN_DIR}/faults")
  if(NOT fault STREQUAL "exports_its_symbols")
    target_link_options(${target} PRIVATE
                        "-Wl,--version-script=${PROJECT_SOURCE_DIR}/plugin-sdk/cmake/plugin.map")
  endif()
  add_dependencies(tenon_faults ${target})
endforeach()
target_link_libraries(tenon_fault_links_libtenon PRIVATE -Wl,--no-as-needed Tenon::tenon)

# A sanitizer would catch many of these faults before the suite does.
tenon_python_test(conform_faults faults_test.py ARGS -k "not whole_tier" LABELS unsanitized)
tenon_python_test(conform_faults_whole_tier faults_test.py ARGS -k whole_tier LABELS slow)
