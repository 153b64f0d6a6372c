# Compiler flags, output folders and the configure summary.

option(TENON_FUZZ "Build the libFuzzer targets; needs clang and TENON_SANITIZE" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)
foreach(language C CXX)
  set(CMAKE_${language}_FLAGS_RELEASE "-O2 -DNDEBUG")
  # NDEBUG, because it decides the layout of classes in the system's Abseil.
  set(CMAKE_${language}_FLAGS_SANITIZE "-Og -g1 -DNDEBUG -fno-omit-frame-pointer")
endforeach()

# The build tree has the shape of the installed one.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(TENON_PLUGIN_DIR "${PROJECT_BINARY_DIR}/lib/tenon/plugins")

# Tables of the ABI are filled only as far as they matter: zero means default.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-sign-compare
                    -ffunction-sections -fdata-sections)
add_link_options(-Wl,--gc-sections -Wl,--as-needed)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 and 13 raise these falsely in std::string, std::optional and absl::InlinedVector.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized -Wno-psabi)
endif()
# Only CI's compilers are known to raise no false warnings, and another's are no reason to stop.
set(compiler "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION} ${CMAKE_SYSTEM_PROCESSOR}")
if(TENON_WARNINGS_AS_ERRORS AND compiler MATCHES "^(GNU 12|Clang 16)\\..* x86_64$")
  add_compile_options(-Werror)
endif()
if(TENON_SANITIZE)
  add_compile_options(-fsanitize=${TENON_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${TENON_SANITIZE})
endif()

if(TENON_FUZZ)
  # To clang, -Og is -O1, which takes it several times as long: see tenon_prepare_for_fuzzing.
  # The two checks compare type information by address, and each plugin has its own.
  add_compile_options(-O0 -fno-sanitize=function,vptr)
endif()

# Gives the code that the fuzzers reach the counters that guide them, and optimises it.
# Other programs get the counters' hooks, which do nothing, from the sanitizer's runtime.
function(tenon_prepare_for_fuzzing)
  get_property(optimised GLOBAL PROPERTY TENON_CORE_LAYERS)
  list(APPEND optimised tenon_reference_kernels tenon_cpu_compute tenon_plugin_cpu tenon_link
                        tenon_protocol)
  foreach(target IN LISTS optimised)
    target_compile_options(${target} PRIVATE -O1 -fsanitize-coverage=inline-8bit-counters,pc-table)
  endforeach()
  # With more than ASan's checks, Highway's inlined code takes clang minutes for each file.
  set(simd bytes integer_winograd pixels rows tiles)
  list(TRANSFORM simd REPLACE ".+" "${PROJECT_SOURCE_DIR}/plugins/cpu/simd/\\0.cc")
  set(options -fno-sanitize=undefined -fno-sanitize-coverage=inline-8bit-counters,pc-table
              -fno-sanitize-address-use-after-scope -fsanitize-address-outline-instrumentation)
  set_source_files_properties(${simd} TARGET_DIRECTORY tenon_cpu_compute
                              PROPERTIES COMPILE_OPTIONS "${options}" SKIP_PRECOMPILE_HEADERS ON)
endfunction()

find_program(TENON_CCACHE ccache)
if(TENON_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Relative paths let every checkout share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1
      CCACHE_DEPEND=1 CCACHE_SLOPPINESS=pch_defines,time_macros ${TENON_CCACHE})
  set(CMAKE_C_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold TENON_HAS_MOLD)
if(TENON_HAS_MOLD AND NOT CMAKE_CROSSCOMPILING)
  add_link_options(-fuse-ld=mold)
endif()

find_package(Threads REQUIRED)

# Adds a line to the summary that ends the configure step, such as why a plugin is left out.
function(tenon_summary line)
  set_property(GLOBAL APPEND_STRING PROPERTY TENON_SUMMARY "\n     ${line}")
endfunction()

function(tenon_print_summary)
  get_property(lines GLOBAL PROPERTY TENON_SUMMARY)
  message(STATUS "Tenon ${PROJECT_VERSION}, ${CMAKE_BUILD_TYPE}:${lines}")
endfunction()
