// What the runtime's tests share.
#ifndef TENON_TESTS_RUNTIME_HARNESS_H_
#define TENON_TESTS_RUNTIME_HARNESS_H_

#include <functional>
#include <string>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::testing {

using Floats = std::vector<float>;
using Ints = std::vector<int64_t>;

// The path of its manifest.
std::string TestPlugin(const std::string& name);
// With the test plugins loaded.
Runtime NewRuntime(const Options& options = {});
Program Compile(const std::string& text, const Options& options = {});

// 0, 1, 2, ... plus `first`.
Tensor Ramp(const Ints& dims, float first = 0);
Tensor IntScalar(int64_t value);
Floats FloatsOf(const Tensor& tensor);
Floats Map(const Tensor& tensor, const std::function<float(float)>& function);

// The number or text at a JSON pointer, such as "/steps/0/device", and how long a list is.
int64_t NumberAt(const std::string& json, const std::string& pointer);
std::string TextAt(const std::string& json, const std::string& pointer);
size_t LengthAt(const std::string& json, const std::string& pointer);
int64_t Counter(const Program& program, const std::string& name);
// "op@device" for each kernel, with spaces between.
std::string Kernels(const Program& program);

// What `action` throws, or an Error with TN_OK.
Error Failure(const std::function<void()>& action);
bool Mentions(const Error& error, const std::string& text);

// TENON_TEST_DEVICE, or else one device of each kind that needs no driver.
std::vector<std::string> DevicesUnderTest();

// What is in a folder.
std::vector<std::string> NamesIn(const char* folder);

}  // namespace tenon::testing

#endif  // TENON_TESTS_RUNTIME_HARNESS_H_
