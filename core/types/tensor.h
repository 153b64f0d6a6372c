// Data in host memory: a graph's constants and attributes, and what the application passes in and
// out. Memory on devices is in core/runtime/memory.
#ifndef TENON_CORE_TYPES_TENSOR_H_
#define TENON_CORE_TYPES_TENSOR_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/base/status.h"
#include "core/types/shape.h"
#include "core/types/type_spec.h"

namespace tenon::core {

// A dense tensor. Copies share the data, which nobody changes once it has been shared.
class Tensor {
 public:
  // No tensor.
  Tensor() = default;
  // Refuses a dtype that there is not, an unknown dimension, and a shape past the limits.
  static Status CheckType(DType dtype, DimSpan dims);
  // Zeros, or empty strings. Checks the type.
  static StatusOr<Tensor> Create(DType dtype, DimSpan dims);
  // A copy of `data`, with the text of its strings.
  static StatusOr<Tensor> Copy(DType dtype, DimSpan dims, const void* data);
  // No copy and no checks. `data` keeps its owner alive and need not be aligned. `in_file` says
  // that it lies in a MappedFile.
  static Tensor Borrow(DType dtype, DimSpan dims, std::shared_ptr<const void> data,
                       bool in_file = false);
  // No copy. A scalar, a vector, or the tensor that the attribute holds.
  static Tensor Viewing(const tn_attribute& attribute);
  static Tensor FromInts(DimSpan values);  // i64[n]
  // Rank 0, of any numeric dtype.
  static Tensor Scalar(DType dtype, double value);
  static Tensor IntScalar(DType dtype, int64_t value);

  explicit operator bool() const { return dtype_ != 0; }
  DType dtype() const { return dtype_; }
  const Dims& dims() const { return dims_; }
  int64_t count() const { return ElementCount(dims_); }
  uint64_t bytes() const { return ByteSize(dtype_, count()); }
  TypeSpec type() const { return TypeSpec::Tensor(dtype_, dims_); }

  // Not null, but perhaps not aligned: read it with tenon/elements.hpp, or through Aligned().
  const void* data() const { return data_.get(); }
  // None unless its dtype is string.
  std::span<const tn_string> strings() const {
    return {static_cast<const tn_string*>(data()), dtype_ == TN_STRING ? size_t(count()) : 0};
  }
  // For filling in what Create gave.
  void* mutable_data() { return const_cast<void*>(data_.get()); }
  const std::shared_ptr<const void>& shared_data() const { return data_; }

  // The elements of a numeric tensor, converted.
  int64_t IntAt(int64_t index) const;
  double DoubleAt(int64_t index) const;
  Dims ToInts() const;

  // The same data, as another shape with as many elements.
  Tensor Reshaped(DimSpan dims) const;
  // The same bytes, as another type that has as many.
  Tensor Reinterpreted(DType dtype, DimSpan dims) const;
  // This, or a copy if the data is not aligned to `alignment` or, with 0, for its dtype.
  StatusOr<Tensor> Aligned(size_t alignment = 0) const;
  // A hint that the data is not needed for now.
  void Evict() const;
  // Whether both have the same type and the same elements, bit for bit.
  bool SameAs(const Tensor& other) const;

 private:
  DType dtype_ = 0;
  bool in_file_ = false;
  Dims dims_;
  std::shared_ptr<const void> data_;
};

// Whether a byte is neither 0 nor 1. Kernels count on those, and Tensor::Copy makes them so.
bool HasLooseBools(const void* data, uint64_t count);

// The alignment that one element needs.
size_t ElementAlignment(DType dtype);

// A tensor, or a sequence or optional, as files hold them.
struct HostValue {
  TypeSpec::Kind kind = TypeSpec::kTensor;
  DType dtype = 0;  // 0 for a container whose file does not tell.
  Tensor tensor;
  std::vector<HostValue> items;
};

}  // namespace tenon::core

#endif  // TENON_CORE_TYPES_TENSOR_H_
