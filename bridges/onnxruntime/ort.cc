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

// ONNX Runtime numbers its element types in the order in which it added them, which from 24 on is
// not that of ONNX, whose numbers Tenon uses.
DType DTypeOf(const OrtTensorTypeAndShapeInfo* tensor) {
  constexpr int kFloat8E8M0 = 26;  // The headers of 1.24 do not name it.
  switch (static_cast<int>(Get<ONNXTensorElementDataType>(Api().GetTensorElementType, tensor))) {
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT: return TN_F32;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8: return TN_U8;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8: return TN_I8;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16: return TN_U16;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16: return TN_I16;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32: return TN_I32;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64: return TN_I64;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL: return TN_BOOL;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16: return TN_F16;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE: return TN_F64;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT32: return TN_U32;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64: return TN_U64;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_COMPLEX64: return TN_C64;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_COMPLEX128: return TN_C128;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16: return TN_BF16;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E4M3FN: return TN_F8E4M3FN;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E4M3FNUZ: return TN_F8E4M3FNUZ;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E5M2: return TN_F8E5M2;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E5M2FNUZ: return TN_F8E5M2FNUZ;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT4: return TN_U4;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4: return TN_I4;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT4E2M1: return TN_F4E2M1;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2: return TN_U2;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT2: return TN_I2;
    case kFloat8E8M0: return TN_F8E8M0;
    default: return 0;
  }
}

TensorView ViewOf(const OrtValue* tensor) {
  const std::unique_ptr<OrtTensorTypeAndShapeInfo, void (*)(OrtTensorTypeAndShapeInfo*)> info(
      Get<OrtTensorTypeAndShapeInfo*>(Api().GetTensorTypeAndShape, tensor),
      Api().ReleaseTensorTypeAndShapeInfo);
  const DType dtype = DTypeOf(info.get());
  if (dtype == 0) {
    throw Error(TN_UNSUPPORTED, "the bridge passes no tensors of that element type");
  }
  return {dtype, GetList<int64_t>(Api().GetDimensionsCount, Api().GetDimensions, info.get()),
          Get<const void*>(Api().GetTensorData, tensor)};
}

}  // namespace tenon::bridge
