# Both ends of the link to a board. The protobuf library is linked statically, and only into programs:
# in an application's process, or beside a vendor's plugin, it would clash with any other version.
find_program(TENON_PROTOC protoc REQUIRED NO_CMAKE_FIND_ROOT_PATH)
find_path(TENON_PROTOBUF_INCLUDE_DIR google/protobuf/message_lite.h REQUIRED)
find_library(TENON_PROTOBUF_LIBRARY libprotobuf-lite.a REQUIRED)

add_custom_command(OUTPUT protocol.pb.cc protocol.pb.h DEPENDS protocol.proto
  COMMAND "${TENON_PROTOC}" "--cpp_out=${CMAKE_CURRENT_BINARY_DIR}"
          "--proto_path=${CMAKE_CURRENT_SOURCE_DIR}" protocol.proto)
add_library(tenon_protocol STATIC protocol.pb.cc)
target_include_directories(tenon_protocol SYSTEM PUBLIC "${CMAKE_CURRENT_BINARY_DIR}"
                           "${TENON_PROTOBUF_INCLUDE_DIR}")
target_link_libraries(tenon_protocol PUBLIC "${TENON_PROTOBUF_LIBRARY}" Threads::Threads)
target_link_options(tenon_protocol INTERFACE -Wl,--exclude-libs,libprotobuf-lite.a)
target_compile_options(tenon_protocol PRIVATE -w -O1)
# The archive was built without assertions, which change its headers.
target_compile_definitions(tenon_protocol PUBLIC NDEBUG)
set_target_properties(tenon_protocol PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

set(view "${PROJECT_BINARY_DIR}/layers/remote")
file(MAKE_DIRECTORY "${view}")
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${view}/remote" SYMBOLIC)

add_library(tenon_link STATIC arrival.cc command.cc link.cc multiplexer.cc)
target_include_directories(tenon_link PUBLIC "${view}")
target_compile_definitions(tenon_link PRIVATE TENON_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenon_link PUBLIC core_ipc tenon_protocol PRIVATE protozero::protozero)

# libtenon looks for it at tenon/tenon-relay, from its own folder.
add_executable(tenon_relay relay_main.cc)
set_target_properties(tenon_relay PROPERTIES OUTPUT_NAME tenon-relay
                      RUNTIME_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/tenon")
target_link_libraries(tenon_relay PRIVATE tenon_link)
add_dependencies(tenon tenon_relay)
install(TARGETS tenon_relay RUNTIME DESTINATION lib/tenon)

add_library(tenon_board STATIC board.cc)
target_link_libraries(tenon_board PUBLIC tenon_conformance PRIVATE tenon_link)

if(TENON_BUILD_TESTS)
  add_subdirectory(tests)
endif()
