#include "core/types/tensor.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "core/base/limits.h"
#include "core/system/file.h"
#include "core/system/host_memory.h"
#include "tenon/attributes.hpp"
#include "tenon/elements.hpp"

namespace tenon::core {
bool HasLooseBools(const void* data, uint64_t count) {
  const auto* bytes = static_cast<const uint8_t*>(data);
  uint64_t bits = 0;
  uint64_t at = 0;
  // Several chains, which the compiler keeps in vectors.
  std::array<uint64_t, 8> chains{};
  for (; at + sizeof chains <= count; at += sizeof chains) {
#pragma GCC unroll 8
    for (size_t i = 0; i < chains.size(); ++i) {
      uint64_t word = 0;
      std::memcpy(&word, bytes + at + i * sizeof word, sizeof word);
      chains[i] |= word;
    }
  }
  for (const uint64_t chain : chains) bits |= chain;
  for (; at < count; ++at) bits |= bytes[at];
  return (bits & ~uint64_t{0x0101010101010101}) != 0;
}

size_t ElementAlignment(DType dtype) { return std::clamp(DTypeBits(dtype) / 8, 1, 8); }

Status Tensor::CheckType(DType dtype, DimSpan dims) {
  if (!IsDType(dtype)) return Invalid(dtype, " is not a dtype");
  if (!AllKnown(dims)) return Invalid("a tensor cannot have a negative dimension");
  return CheckLimits(dims);
}

StatusOr<Tensor> Tensor::Create(DType dtype, DimSpan dims) {
  TN_RETURN_IF_ERROR(CheckType(dtype, dims));
  TN_ASSIGN_OR_RETURN(std::shared_ptr<void> memory,
                      AllocateZeros(ByteSize(dtype, ElementCount(dims))));
  return Borrow(dtype, dims, std::move(memory));
}

StatusOr<Tensor> Tensor::Copy(DType dtype, DimSpan dims, const void* data) {
  TN_RETURN_IF_ERROR(CheckType(dtype, dims));
  const int64_t count = ElementCount(dims);
  const uint64_t bytes = ByteSize(dtype, count);
  const std::span strings(static_cast<const tn_string*>(data), dtype == TN_STRING ? count : 0);
  uint64_t text_bytes = 0;
  for (const tn_string& text : strings) {
    if (text.length > kMaxElements - text_bytes || (text.data == nullptr && text.length > 0))
      return Invalid("a string of ", text.length, " bytes is null, or impossibly long");
    text_bytes += text.length;
  }
  TN_ASSIGN_OR_RETURN(std::shared_ptr<void> memory, AllocateHostMemory(bytes + text_bytes));
  if (bytes > 0) std::memcpy(memory.get(), data, bytes);
  // Other libraries take any byte but 0 for true, and kernels count on 1.
  const std::span bools(static_cast<uint8_t*>(memory.get()), dtype == TN_BOOL ? bytes : 0);
  for (uint8_t& byte : bools) byte = byte != 0 ? 1 : 0;
  // The text follows the elements.
  char* next = static_cast<char*>(memory.get()) + bytes;
  for (size_t i = 0; i < strings.size(); ++i) {
    static_cast<tn_string*>(memory.get())[i].data = next;
    next = std::copy_n(strings[i].data, strings[i].length, next);
  }
  return Borrow(dtype, dims, std::move(memory));
}

Tensor Tensor::Borrow(DType dtype, DimSpan dims, std::shared_ptr<const void> data, bool in_file) {
  Tensor tensor;
  tensor.dtype_ = dtype;
  tensor.in_file_ = in_file;
  tensor.dims_.assign(dims.begin(), dims.end());
  tensor.data_ = std::move(data);
  return tensor;
}

Tensor Tensor::Viewing(const tn_attribute& attribute) {
  Dims dims(attribute.type >= TN_ATTRIBUTE_FLOATS ? 1 : 0, static_cast<int64_t>(attribute.count));
  if (attribute.type == TN_ATTRIBUTE_TENSOR)
    dims.assign(attribute.dims, attribute.dims + attribute.rank);
  return Borrow(Attributes::ElementType(attribute), dims,
                {std::shared_ptr<void>(), attribute.data});
}

Tensor Tensor::FromInts(DimSpan values) {
  const auto owner = std::make_shared<Dims>(values.begin(), values.end());
  const int64_t count = std::ssize(values);
  return Borrow(TN_I64, {&count, 1}, {owner, owner->data()});
}

Tensor Tensor::Scalar(DType dtype, double value) {
  const auto word = std::make_shared<uint64_t>(0);
  StoreDouble(dtype, word.get(), 0, value);
  return Borrow(dtype, {}, word);
}

Tensor Tensor::IntScalar(DType dtype, int64_t value) {
  if (!Contains(kInts | kTinyInts, dtype)) return Scalar(dtype, static_cast<double>(value));
  const auto word = std::make_shared<uint64_t>(0);
  StoreBits(dtype, word.get(), 0, value);
  return Borrow(dtype, {}, word);
}

int64_t Tensor::IntAt(int64_t index) const {
  if (!Contains(kFloats | kTinyFloats, dtype_)) return LoadInt(dtype_, data(), index);
  int64_t result = 0;
  StoreDouble(TN_I64, &result, 0, DoubleAt(index));
  return result;
}

double Tensor::DoubleAt(int64_t index) const { return LoadDouble(dtype_, data(), index); }

Dims Tensor::ToInts() const {
  Dims values(count());
  for (size_t i = 0; i < values.size(); ++i) values[i] = IntAt(i);
  return values;
}

Tensor Tensor::Reshaped(DimSpan dims) const { return Borrow(dtype_, dims, data_, in_file_); }

Tensor Tensor::Reinterpreted(DType dtype, DimSpan dims) const {
  return Borrow(dtype, dims, data_, in_file_);
}

StatusOr<Tensor> Tensor::Aligned(size_t alignment) const {
  alignment = std::max(alignment, ElementAlignment(dtype_));
  if (reinterpret_cast<uintptr_t>(data()) % alignment == 0 || dtype_ == TN_STRING) return *this;
  TN_ASSIGN_OR_RETURN(std::shared_ptr<void> memory, AllocateHostMemory(bytes(), alignment));
  std::memcpy(memory.get(), data(), bytes());
  Evict();
  return Borrow(dtype_, dims_, std::move(memory));
}

void Tensor::Evict() const {
  constexpr uint64_t kWorthASystemCall = 32 << 10;
  if (in_file_ && bytes() >= kWorthASystemCall) EvictMappedPages(data(), bytes());
}

bool Tensor::SameAs(const Tensor& other) const {
  if (dtype_ != other.dtype_ || dims_ != other.dims_) return false;
  if (data() == other.data() || bytes() == 0) return true;
  if (dtype_ != TN_STRING) return std::memcmp(data(), other.data(), bytes()) == 0;
  return std::ranges::equal(strings(), other.strings(), {}, ToStringView, ToStringView);
}

}  // namespace tenon::core
