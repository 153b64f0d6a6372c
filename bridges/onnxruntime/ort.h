// ONNX Runtime's C API, with exceptions. The bridge links no library of ONNX Runtime's: the
// process that loads it hands over the table.
#ifndef TENON_BRIDGES_ONNXRUNTIME_ORT_H_
#define TENON_BRIDGES_ONNXRUNTIME_ORT_H_

#include <onnxruntime_c_api.h>

#include <cstdint>
#include <string>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::bridge {

// That of ONNX Runtime 1.24. Nothing later is used, whatever the headers' own version.
inline constexpr uint32_t kApiVersion = 24;
static_assert(ORT_API_VERSION >= kApiVersion, "the headers of ONNX Runtime are older than 1.24");

// False if this ONNX Runtime is too old. All that follows needs it to have succeeded.
bool OpenApi(const OrtApiBase& base);
const OrtApi& Api();

// Releases the status, and throws it as tenon::Error if it is a failure.
void CheckOrt(OrtStatus* status);

// Calls a function whose last argument receives a T.
template <typename T, typename Function, typename... Args>
T Get(Function function, Args... args) {
  T result{};
  CheckOrt(function(args..., &result));
  return result;
}

// Calls a pair of functions, of which one counts and the other fills an array.
template <typename T, typename Count, typename Fill, typename Owner>
std::vector<T> GetList(Count count, Fill fill, Owner owner) {
  std::vector<T> items(Get<size_t>(count, owner));
  if (!items.empty()) CheckOrt(fill(owner, items.data(), items.size()));
  return items;
}

// Null stands for an operand that is left out.
inline std::vector<const OrtValueInfo*> InputsOf(const OrtNode* node) {
  return GetList<const OrtValueInfo*>(Api().Node_GetNumInputs, Api().Node_GetInputs, node);
}
inline std::vector<const OrtValueInfo*> OutputsOf(const OrtNode* node) {
  return GetList<const OrtValueInfo*>(Api().Node_GetNumOutputs, Api().Node_GetOutputs, node);
}

// The exception that is being handled, as a status.
OrtStatus* CurrentExceptionStatus() noexcept;

// For every callback, since no exception may reach ONNX Runtime.
template <typename Body>
OrtStatus* Guard(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return CurrentExceptionStatus();
  }
}

void Log(const OrtLogger* logger, OrtLoggingLevel level, const std::string& message) noexcept;

// The dtype of a tensor's elements. 0 for strings, and for what Tenon lacks.
DType DTypeOf(const OrtTensorTypeAndShapeInfo* tensor);

// A tensor of numbers in ONNX Runtime's memory.
struct TensorView {
  DType dtype = 0;
  std::vector<int64_t> dims;
  const void* data = nullptr;

  uint64_t bytes() const { return ByteSize(dtype, ElementCount(dims)); }
};

// Throws TN_UNSUPPORTED for strings, and for dtypes that Tenon lacks.
TensorView ViewOf(const OrtValue* tensor);

}  // namespace tenon::bridge

#endif  // TENON_BRIDGES_ONNXRUNTIME_ORT_H_
