#include "bridges/onnxruntime/ort.h"

#include <atomic>
#include <exception>
#include <memory>

namespace tenon::bridge {
namespace {

std::atomic<const OrtApi*> api = nullptr;

OrtErrorCode ToOrtCode(int32_t code) {
  switch (code) {
    case TN_INVALID:
    case TN_NOT_FOUND: return ORT_INVALID_ARGUMENT;
    case TN_UNSUPPORTED: return ORT_NOT_IMPLEMENTED;
    // Not ORT_EP_FAIL, on which the Python package quietly makes a new session without Tenon.
    default: return ORT_FAIL;
  }
}

}  // namespace

bool OpenApi(const OrtApiBase& base) {
  const OrtApi* table = base.GetApi(kApiVersion);
  if (table != nullptr) api = table;
  return table != nullptr;
}

const OrtApi& Api() { return *api; }

void CheckOrt(OrtStatus* status) {
  if (status == nullptr) return;
  const std::unique_ptr<OrtStatus, void (*)(OrtStatus*)> owner(status, Api().ReleaseStatus);
  throw Error(TN_INTERNAL, Api().GetErrorMessage(status));
}

OrtStatus* CurrentExceptionStatus() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return Api().CreateStatus(ToOrtCode(error.code()), error.what());
  } catch (const std::exception& error) {
    return Api().CreateStatus(ORT_FAIL, error.what());
  } catch (...) {
    return Api().CreateStatus(ORT_FAIL, "an unknown exception in Tenon's provider");
  }
}

void Log(const OrtLogger* logger, OrtLoggingLevel level, const std::string& message) noexcept {
  Api().ReleaseStatus(Api().Logger_LogMessage(logger, level, message.c_str(), "tenon", 0, "Tenon"));
}

TensorView ViewOf(const OrtValue* tensor) {
  const std::unique_ptr<OrtTensorTypeAndShapeInfo, void (*)(OrtTensorTypeAndShapeInfo*)> info(
      Get<OrtTensorTypeAndShapeInfo*>(Api().GetTensorTypeAndShape, tensor),
      Api().ReleaseTensorTypeAndShapeInfo);
  const DType dtype = Get<ONNXTensorElementDataType>(Api().GetTensorElementType, info.get());
  if (!IsDType(dtype) || dtype == TN_STRING) {
    throw Error(TN_UNSUPPORTED, "the bridge passes no tensors of that element type");
  }
  return {dtype, GetList<int64_t>(Api().GetDimensionsCount, Api().GetDimensions, info.get()),
          Get<const void*>(Api().GetTensorData, tensor)};
}

}  // namespace tenon::bridge
