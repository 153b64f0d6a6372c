# Tests of the whole library, through its public API. Each subfolder is one topic.
if(NOT TENON_BUILD_TESTS)
  return()
endif()

file(GLOB topics CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/*/CMakeLists.txt")
foreach(topic IN LISTS topics)
  cmake_path(GET topic PARENT_PATH folder)
  add_subdirectory("${folder}")
endforeach()
