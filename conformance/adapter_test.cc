// The suite under GoogleTest, as a vendor would run it. suite_test.py checks what this reports.

// As tenon/testing.hpp declares it. It must not hide GoogleTest's namespace from the adapter.
namespace tenon::testing {}

#include "tenon/conformance.hpp"

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  tenon::RegisterConformanceTests("Plugin", {argv + 1, argv + argc});
  return RUN_ALL_TESTS();
}
