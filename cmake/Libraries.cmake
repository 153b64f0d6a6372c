# The system's libraries that have no usable CMake package on Debian, as the targets protozero::protozero,
# xxhash::xxhash, utf8proc::utf8proc and zip::zip. (libzip's package fails unless its tools are
# installed too.) The folders that use other libraries call find_package themselves.

# tenon_find_library(NAME HEADER [HEADER_ONLY])
function(tenon_find_library name header)
  string(TOUPPER "TENON_${name}" prefix)
  find_path(${prefix}_INCLUDE_DIR ${header} REQUIRED)
  add_library(${name}::${name} INTERFACE IMPORTED)
  target_include_directories(${name}::${name} INTERFACE "${${prefix}_INCLUDE_DIR}")
  if(NOT "HEADER_ONLY" IN_LIST ARGN)
    find_library(${prefix}_LIBRARY ${name} REQUIRED)
    target_link_libraries(${name}::${name} INTERFACE "${${prefix}_LIBRARY}")
  endif()
endfunction()

tenon_find_library(protozero protozero/pbf_writer.hpp HEADER_ONLY)
tenon_find_library(xxhash xxhash.h HEADER_ONLY)
tenon_find_library(utf8proc utf8proc.h)
tenon_find_library(zip zip.h)
