// A shared library that uses the C++ API, built in the ways that give it its own copy of each
// variable in a header.
#include <string>

#include "tenon/call.hpp"

namespace {

const char* Keep(const std::string& text) {
  static std::string kept;
  return (kept = text).c_str();
}

}  // namespace

extern "C" {

// The current device, or why there is none.
TN_EXPORT const char* library_device() {
  try {
    return Keep(tenon::Device::Current().devices());
  } catch (const tenon::Error& error) {
    return Keep(error.what());
  }
}

TN_EXPORT void library_set_default(const char* devices) {
  tenon::Device::SetDefault(tenon::Device(tenon::Runtime(), devices));
}

// Applies an op to a constant of its own, so that only the current trace can make it a node.
TN_EXPORT void library_call(const char* op, tenon::Value* result) {
  *result = tenon::Call(op, {tenon::Tensor::From<float>({2}, {1, 2})})[0];
}
}
