# What docs/compatibility.md promises.
set(frozen "${PROJECT_SOURCE_DIR}/c_api/frozen/1.0")
set(here "${CMAKE_CURRENT_BINARY_DIR}")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${here}")

tenon_add_plugin(frozen SOURCES "${frozen}/plugin.c")
tenon_add_plugin(frozen_sdk SOURCES "${frozen}/sdk_plugin.cc")
add_executable(frozen_application "${frozen}/application.c")
add_executable(frozen_cpp_application "${frozen}/application.cc")
foreach(target frozen_application frozen_cpp_application)
  target_link_libraries(${target} PRIVATE tenon)
endforeach()
foreach(target tenon_plugin_frozen frozen_application)
  target_include_directories(${target} BEFORE PRIVATE "${frozen}/include")
endforeach()
# No later warning or check of clang-tidy is a reason to edit these.
foreach(target tenon_plugin_frozen tenon_plugin_frozen_sdk frozen_application frozen_cpp_application)
  target_compile_options(${target} PRIVATE -O0 -Wno-error)
  set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endforeach()

tenon_command_test(frozen_application
  COMMAND frozen_application $<TARGET_FILE:tenon_plugin_frozen> "${here}")
tenon_command_test(frozen_cpp_application
  COMMAND frozen_cpp_application $<TARGET_FILE:tenon_plugin_frozen_sdk>)
foreach(name frozen frozen_sdk)
  tenon_command_test(conform_${name}
    COMMAND tenon_cli conform $<TARGET_FILE:tenon_plugin_${name}> --timeout 300 --no-reproducers
            ${TENON_CONFORM_FILTERS})
endforeach()

if(TENON_SANITIZE)
  return()
endif()

set(compiler "CC=${CMAKE_C_COMPILER}")
tenon_python_test(compatibility_gate gate_test.py ENVIRONMENT ${compiler})
tenon_python_test(compatibility_stored stored_test.py)

add_custom_target(freeze_tools)
add_dependencies(freeze_tools tenon_cli tenon_plugin_frozen frozen_application)

# Every layer of the core holds attributes, so longer ones would mean compiling all of it again.
set(include "${here}/pretend/include")
file(GLOB real "${PROJECT_SOURCE_DIR}/c_api/include/tenon/*.h")
list(TRANSFORM real REPLACE ".*/" "${include}/tenon/" OUTPUT_VARIABLE headers)
add_custom_command(OUTPUT ${headers} DEPENDS ${real} pretend.py
  COMMAND ${TENON_PYTHON} -B "${CMAKE_CURRENT_SOURCE_DIR}/pretend.py" "${include}" tn_attribute)
add_custom_target(pretend_headers DEPENDS ${headers})

# pretend_host(NAME SOURCES...): NAME/libtenon.so, in which Add has the version of newer_ops.cc.
function(pretend_host name)
  set(folder "${here}/${name}")
  set(table "${PROJECT_SOURCE_DIR}/core/ops/standard/table.cc")
  set_source_files_properties("${table}" PROPERTIES SKIP_PRECOMPILE_HEADERS ON
                              COMPILE_DEFINITIONS ElementwiseOps=PretendElementwiseOps)
  add_library(${name} SHARED newer_ops.cc "${table}" ${ARGN})
  set_target_properties(${name} PROPERTIES OUTPUT_NAME tenon SOVERSION 1
                        LIBRARY_OUTPUT_DIRECTORY "${folder}" EXPORT_COMPILE_COMMANDS OFF)
  target_compile_options(${name} PRIVATE -O0)
  # The linker takes from these archives only what the sources above do not define.
  target_link_libraries(${name} PRIVATE core_api)
  target_link_options(${name} PRIVATE -Wl,-z,nodelete
                      "-Wl,--version-script=${PROJECT_SOURCE_DIR}/core/api/exports.map")
  # For the bundled plugins and the worker.
  file(MAKE_DIRECTORY "${folder}")
  file(CREATE_LINK "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/tenon" "${folder}/tenon" SYMBOLIC)
endfunction()

pretend_host(pretend_ops $<TARGET_OBJECTS:core_api>)
tenon_add_plugin(newer SOURCES newer_plugin.c)
target_include_directories(tenon_plugin_newer BEFORE PRIVATE "${include}" "${frozen}")
add_dependencies(tenon_plugin_newer pretend_headers)
tenon_test(op_versions_test SOURCES op_versions_test.cc LIBRARIES pretend_ops tenon_headers
           DEPENDS tenon_plugin_frozen tenon_plugin_newer tenon_plugin_reference)
target_compile_definitions(op_versions_test PRIVATE
  FROZEN_PLUGIN="$<TARGET_FILE:tenon_plugin_frozen>"
  NEWER_PLUGIN="$<TARGET_FILE:tenon_plugin_newer>")
tenon_python_test(compatibility_versions versions_test.py ARGS -k "not pretend_host"
                  ENVIRONMENT ${compiler})

# This one also has the longer structs. Its layers take minutes to compile, so a slow test builds it.
pretend_host(pretend)
get_property(layers GLOBAL PROPERTY TENON_CORE_LAYERS)
list(FIND layers core_plugin first)
list(SUBLIST layers ${first} -1 layers)
foreach(layer IN LISTS layers)
  get_target_property(sources ${layer} SOURCES)
  get_target_property(folder ${layer} SOURCE_DIR)
  list(TRANSFORM sources PREPEND "${folder}/")
  target_sources(pretend PRIVATE ${sources})
endforeach()
set_target_properties(pretend PROPERTIES EXCLUDE_FROM_ALL ON)
add_dependencies(pretend pretend_headers)
target_include_directories(pretend BEFORE PRIVATE "${include}")
target_compile_definitions(pretend PRIVATE TENON_VERSION="${PROJECT_VERSION}")
target_precompile_headers(pretend PRIVATE "${PROJECT_SOURCE_DIR}/core/ops/build.h"
                          "${PROJECT_SOURCE_DIR}/core/plugin/device.h")
tenon_command_test(compatibility_build_pretend_host LABELS slow TIMEOUT 3600
  COMMAND ${CMAKE_COMMAND} --build "${PROJECT_BINARY_DIR}" --target pretend)
tenon_python_test(compatibility_pretend_host versions_test.py ARGS -k pretend_host LABELS slow
                  ENVIRONMENT ${compiler})
set_property(TEST compatibility_build_pretend_host PROPERTY FIXTURES_SETUP pretend_host)
set_property(TEST compatibility_pretend_host PROPERTY FIXTURES_REQUIRED pretend_host)
