# How tests are declared. Each function does nothing when tests are off.
#
# Labels: `slow` runs only in scripts/release-check.sh, `threads` also under TSan, and
# `unsanitized` not under any sanitizer.

if(TENON_BUILD_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  find_program(TENON_PYTHON python3 DOC "A Python with the packages of scripts/requirements.txt")
endif()
set(TENON_TEST_PLUGIN_DIR "${PROJECT_BINARY_DIR}/test-plugins")

# tenon_command_test(NAME COMMAND ... [LABELS ...] [ENVIRONMENT NAME=VALUE ...] [TIMEOUT SECONDS])
# The command finds the build tree in TENON_BUILD_DIR and the checkout in TENON_SOURCE_DIR. Exit
# status 77 means skipped.
function(tenon_command_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "TIMEOUT" "COMMAND;LABELS;ENVIRONMENT")
  if(NOT TENON_BUILD_TESTS)
    return()
  endif()
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 1200)
  endif()
  add_test(NAME ${name} COMMAND ${arg_COMMAND})
  set(environment
      "TENON_BUILD_DIR=${PROJECT_BINARY_DIR}" "TENON_SOURCE_DIR=${PROJECT_SOURCE_DIR}"
      "TENON_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache" "TENON_PLUGIN_PATH="
      "TENON_SANITIZE=${TENON_SANITIZE}" "PYTHONDONTWRITEBYTECODE=1" "ORT_DISABLE_TELEMETRY=1"
      "LSAN_OPTIONS=suppressions=${PROJECT_SOURCE_DIR}/cmake/leaks.supp:print_suppressions=0"
      ${arg_ENVIRONMENT})
  set_tests_properties(${name} PROPERTIES LABELS "${arg_LABELS}" ENVIRONMENT "${environment}"
                       TIMEOUT ${arg_TIMEOUT} SKIP_RETURN_CODE 77)
endfunction()

# tenon_test(NAME SOURCES ... [LIBRARIES ...] [DEPENDS targets...] [LABELS ...] [ENVIRONMENT ...])
# One GoogleTest program, as one CTest test.
function(tenon_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;DEPENDS;LABELS;ENVIRONMENT")
  if(NOT TENON_BUILD_TESTS)
    return()
  endif()
  add_executable(${name} ${arg_SOURCES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/test-bin")
  # Optimising a test takes longer than running it.
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gtest_main)
  if(arg_DEPENDS)
    add_dependencies(${name} ${arg_DEPENDS})
  endif()
  tenon_command_test(${name} COMMAND ${name} --gtest_brief=1 LABELS ${arg_LABELS}
                     ENVIRONMENT ${arg_ENVIRONMENT})
endfunction()

# tenon_python_test(NAME FILE [ARGS pytest-arguments...] [LABELS ...] [ENVIRONMENT ...] [TIMEOUT S])
function(tenon_python_test name file)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "ARGS;LABELS;ENVIRONMENT;TIMEOUT")
  tenon_command_test(${name}
    COMMAND ${TENON_PYTHON} -m pytest -q -p no:cacheprovider "${CMAKE_CURRENT_SOURCE_DIR}/${file}"
            ${arg_ARGS}
    LABELS ${arg_LABELS} ENVIRONMENT ${arg_ENVIRONMENT} TIMEOUT ${arg_TIMEOUT})
endfunction()

# Flags for `tenon conform`. Without optimisation, its largest and longest cases take too long.
set(TENON_CONFORM_FILTERS "")
if(TENON_SANITIZE)
  foreach(pattern "*/large/*/????*" "*/large/frame" "*/large/side" "*/large/square" "*/growing"
                  "*/layer" "*tiles" contract/long-life)
    list(APPEND TENON_CONFORM_FILTERS "--filter=-${pattern}")
  endforeach()
endif()
