// What libFuzzer calls, and how a target reports what is wrong but did not crash.
#ifndef TENON_TESTS_FUZZ_TARGET_H_
#define TENON_TESTS_FUZZ_TARGET_H_

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace tenon::fuzz {

// Each target defines this, in the one file that includes this header.
void TryInput(std::string_view bytes);

inline void Require(bool holds, std::string_view otherwise) {
  if (holds) return;
  std::fprintf(stderr, "finding: %.*s\n", static_cast<int>(otherwise.size()), otherwise.data());
  std::abort();
}

}  // namespace tenon::fuzz

// NOLINTNEXTLINE(misc-definitions-in-headers)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tenon::fuzz::TryInput({reinterpret_cast<const char*>(data), size});
  return 0;
}

#endif  // TENON_TESTS_FUZZ_TARGET_H_
