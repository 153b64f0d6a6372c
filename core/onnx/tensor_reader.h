// For the import: finds and checks the data of a model's tensors, in the model or in external
// files.
#ifndef TENON_CORE_ONNX_TENSOR_READER_H_
#define TENON_CORE_ONNX_TENSOR_READER_H_

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "core/onnx/onnx.h"
#include "core/system/file.h"
#include "support/onnx_wire.h"

namespace tenon::core {

// Where a model came from.
struct ModelSource {
  std::string_view bytes;
  FileContents file;  // Holds `bytes`. If it has no data, weights are copied from them.
  std::string path;   // Empty for a model in memory.
  ImportOptions options;
};

class TensorReader {
 public:
  explicit TensorReader(ModelSource source = {}) : source_(std::move(source)) {}

  // Errors do not name the tensor.
  StatusOr<Tensor> Read(const wire::Tensor& proto);
  // Gives the dense form.
  StatusOr<Tensor> Read(const wire::SparseTensor& proto);

 private:
  StatusOr<Tensor> ReadInline(const wire::Tensor& proto, DimSpan dims) const;
  template <int kWidth>
  StatusOr<Tensor> ReadElements(DType dtype, DimSpan dims,
                                const wire::Elements<kWidth>& elements) const;
  StatusOr<Tensor> ReadExternal(const wire::Tensor& proto, DimSpan dims);
  StatusOr<FileContents> OpenExternal(const std::string& location);

  ModelSource source_;
  std::map<std::string, FileContents> opened_;  // By real path.
  uint64_t densified_bytes_ = 0;
};

// A model's file, or one of its external data, in the way that the options ask for.
StatusOr<FileContents> OpenModelFile(const std::string& path, const ImportOptions& options);

// Refuses, by its number, a dtype that Tenon lacks.
Status CheckDType(int32_t dtype);

}  // namespace tenon::core

#endif  // TENON_CORE_ONNX_TENSOR_READER_H_
