# Helpers for files, text and ONNX's encoding. None of them is installed.
set(view "${PROJECT_BINARY_DIR}/layers/support")
file(MAKE_DIRECTORY "${view}")
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${view}/support" SYMBOLIC)

# What the core and its clients share. It uses nothing of Tenon's.
add_library(tenon_support STATIC atomic_file.cc)
target_include_directories(tenon_support PUBLIC "${view}")

# ONNX's file format, which the core and the ONNX Runtime bridge both write.
add_library(tenon_onnx_wire STATIC onnx_wire.cc)
target_link_libraries(tenon_onnx_wire PUBLIC tenon_support PRIVATE protozero::protozero)

# What only the command and the conformance suite share. It throws the public API's tenon::Error.
add_library(tenon_tool_support STATIC file.cc text.cc)
target_link_libraries(tenon_tool_support PUBLIC tenon_support
                                         PRIVATE Tenon::headers utf8proc::utf8proc)

tenon_test(atomic_file_test SOURCES atomic_file_test.cc LIBRARIES tenon_support)
