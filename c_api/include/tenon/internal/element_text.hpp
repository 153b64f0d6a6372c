// Elements of tensors as text, for messages. Not part of the API.
#ifndef TENON_INTERNAL_ELEMENT_TEXT_HPP_
#define TENON_INTERNAL_ELEMENT_TEXT_HPP_

#include <array>
#include <charconv>
#include <cmath>
#include <string>

#include "tenon/elements.hpp"
#include "tenon/tenon.hpp"

namespace tenon::internal {

inline bool IsFloat(DType dtype) { return Contains(kFloats | kTinyFloats, dtype); }

// The shortest that reads back as the same float or double.
template <typename T>
std::string NumberText(T value) {
  if (std::isnan(value)) return "nan";
  std::array<char, 32> buffer{};
  return {buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(), value).ptr};
}

inline std::string ShowElement(const Tensor& tensor, int64_t index) {
  const DType dtype = tensor.dtype();
  if (dtype == TN_STRING) {
    return '"' + std::string(ToStringView(static_cast<tn_string*>(tensor.data())[index])) + '"';
  }
  if (dtype == TN_U64) return std::to_string(LoadBits(dtype, tensor.data(), index));
  if (!IsFloat(dtype)) return std::to_string(LoadInt(dtype, tensor.data(), index));
  const double value = LoadDouble(dtype, tensor.data(), index);
  if (value == 0 && std::signbit(value)) return "-0.0";
  // Large whole numbers must not read as integers.
  std::string text = dtype == TN_F64 ? NumberText(value) : NumberText(static_cast<float>(value));
  return text.size() > 9 && text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

}  // namespace tenon::internal

#endif  // TENON_INTERNAL_ELEMENT_TEXT_HPP_
