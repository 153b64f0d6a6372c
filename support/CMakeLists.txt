# Plumbing that the core and its clients share. It uses nothing of Tenon's, and is not installed.
set(view "${PROJECT_BINARY_DIR}/layers/support")
file(MAKE_DIRECTORY "${view}")
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${view}/support" SYMBOLIC)
add_library(tenon_support STATIC atomic_file.cc)
target_include_directories(tenon_support PUBLIC "${view}")

tenon_test(atomic_file_test SOURCES atomic_file_test.cc LIBRARIES tenon_support)
