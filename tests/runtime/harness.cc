#include "harness.h"

#include <dirent.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <numeric>

namespace tenon::testing {
namespace {

nlohmann::json At(const std::string& json, const std::string& pointer) {
  return nlohmann::json::parse(json).at(nlohmann::json::json_pointer(pointer));
}

}  // namespace

std::string TestPlugin(const std::string& name) {
  return std::string(std::getenv("TENON_BUILD_DIR")) + "/test-plugins/" + name + ".json";
}

Runtime NewRuntime(const Options& options) {
  Runtime runtime(options);
  for (const char* name : {"primitives", "opaque", "whole", "acme"})
    runtime.LoadPlugin(TestPlugin(name));
  return runtime;
}

Program Compile(const std::string& text, const Options& options) {
  return Program(Graph::Parse(NewRuntime(), text), options);
}

Tensor Ramp(const Ints& dims, float first) {
  Floats elements(ElementCount(dims));
  std::iota(elements.begin(), elements.end(), first);
  return Tensor::From(dims, elements);
}

Tensor IntScalar(int64_t value) { return Tensor::From<int64_t>({}, {value}); }

Floats FloatsOf(const Tensor& tensor) {
  const Tensor host = tensor.ToHost();
  return {host.elements<float>().begin(), host.elements<float>().end()};
}

Floats Map(const Tensor& tensor, const std::function<float(float)>& function) {
  Floats elements = FloatsOf(tensor);
  std::transform(elements.begin(), elements.end(), elements.begin(), function);
  return elements;
}

int64_t NumberAt(const std::string& json, const std::string& pointer) { return At(json, pointer); }
std::string TextAt(const std::string& json, const std::string& pointer) {
  return At(json, pointer);
}
size_t LengthAt(const std::string& json, const std::string& pointer) {
  return At(json, pointer).size();
}

int64_t Counter(const Program& program, const std::string& name) {
  return NumberAt(program.StatisticsJson(), "/" + name);
}

std::string Kernels(const Program& program) {
  std::string list;
  for (const nlohmann::json& step : At(program.ReportJson(), "/steps")) {
    if (step["kind"] != "kernel") continue;
    list += (list.empty() ? "" : " ") + step["op"].get<std::string>() + "@" +
            step["device"].get<std::string>();
  }
  return list;
}

Error Failure(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  return {TN_OK, "nothing failed"};
}

bool Mentions(const Error& error, const std::string& text) {
  const bool found = std::string(error.what()).find(text) != std::string::npos;
  if (!found) ADD_FAILURE() << "the message was: " << error.what();
  return found;
}

std::vector<std::string> DevicesUnderTest() {
  const char* device = std::getenv("TENON_TEST_DEVICE");
  if (device == nullptr) return {"cpu", "reference", "opaque", "whole"};
  return {device};
}

std::vector<std::string> NamesIn(const char* folder) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder), closedir);
  while (const dirent* entry = readdir(listing.get())) {
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
  return names;
}

}  // namespace tenon::testing
