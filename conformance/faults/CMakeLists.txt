# One plugin for each row of faults.txt: a base, and a generated file that names the row's fault.
add_library(tenon_faults_base OBJECT
  decoder.cc device.cc integer_chips.cc integers.cc kernels.cc plugin.cc rewrites.cc
  special_cases.cc)
target_include_directories(tenon_faults_base PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(tenon_faults_base PUBLIC Threads::Threads PRIVATE Tenon::plugin_sdk)
target_compile_options(tenon_faults_base PRIVATE -O1)

add_library(tenon_faults_c_base OBJECT c/compute.c c/device.c c/phases.c c/plugin.c)
target_include_directories(tenon_faults_c_base PUBLIC c)
target_link_libraries(tenon_faults_c_base PUBLIC m PRIVATE Tenon::plugin_sdk)
target_compile_definitions(tenon_faults_c_base PRIVATE _POSIX_C_SOURCE=200112L)
target_compile_options(tenon_faults_c_base PRIVATE -Wno-unused-parameter)

add_custom_target(tenon_faults)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS faults.txt)
file(STRINGS faults.txt rows REGEX "^[a-z]")
foreach(row IN LISTS rows)
  string(REGEX MATCH "^(c/)?([a-z0-9_]+) +([a-z]+)" matched "${row}")
  set(folder "${CMAKE_MATCH_1}")
  set(fault ${CMAKE_MATCH_2})
  set(kind ${CMAKE_MATCH_3})
  if(folder)
    set(base tenon_faults_c_base)
    string(COMPARE EQUAL ${kind} device queued)
    string(TOUPPER ${fault} constant)
    if(matched STREQUAL row)
      set(constant NO_FAULT)
    endif()
    set(source "#include \"fault.h\"\nconst Variant kVariant = {\"c_@fault@\", @constant@, @queued@};\n")
  else()
    set(base tenon_faults_base)
    set(source "const char kFaultName[] = \"@fault@\", kFaultKind[] = \"@kind@\";\n")
  endif()
  file(CONFIGURE OUTPUT variants/${folder}${fault}.c CONTENT "${source}")
  string(MAKE_C_IDENTIFIER tenon_fault_${folder}${fault} target)
  add_library(${target} MODULE "${CMAKE_CURRENT_BINARY_DIR}/variants/${folder}${fault}.c")
  target_link_libraries(${target} PRIVATE ${base})
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${fault}
                        LIBRARY_OUTPUT_DIRECTORY "${TENON_TEST_PLUGIN_DIR}/faults/${folder}")
  if(NOT fault STREQUAL "exports_its_symbols")
    target_link_options(${target} PRIVATE
                        "-Wl,--version-script=${PROJECT_SOURCE_DIR}/plugin-sdk/cmake/plugin.map")
  endif()
  add_dependencies(tenon_faults ${target})
endforeach()
target_link_libraries(tenon_fault_links_libtenon PRIVATE -Wl,--no-as-needed Tenon::tenon)

# A sanitizer would catch many of these faults before the suite does.
tenon_python_test(conform_faults faults_test.py ARGS -k "not whole_tier" LABELS unsanitized)
tenon_python_test(conform_faults_whole_tier faults_test.py ARGS -k whole_tier LABELS slow
                  TIMEOUT 7200)
