// Converts between attributes, the literals of graph text, and tensors, for the parser and the
// builder in this folder.
#ifndef TENON_CORE_OPS_TEXT_LITERAL_H_
#define TENON_CORE_OPS_TEXT_LITERAL_H_

#include <string_view>

#include "core/ops/op_def.h"

namespace tenon::core {

// "float", "ints", ... for TN_ATTRIBUTE_FLOAT, TN_ATTRIBUTE_INTS, ...
std::string_view AttributeTypeName(int32_t type);
// 0 if no type has that name.
int32_t AttributeTypeFromName(std::string_view name);

// A scalar, a vector, or the tensor that the attribute holds.
StatusOr<Tensor> AttributeToTensor(const tn_attribute& attribute);
// Integers do for floats, and an empty list for any list.
Status SetAttribute(Attributes& attributes, const AttributeDef& definition, const Tensor& value);

// The same numbers in another dtype. An infinity becomes an integer dtype's extreme, and a negative
// integer wraps in an unsigned one.
StatusOr<Tensor> ConvertLiteral(const Tensor& literal, DType dtype);
// Fails if `dtype` is an integer one, and an element of `literal` has a fraction.
Status CheckNoFractionIsLost(const Tensor& literal, DType dtype);

}  // namespace tenon::core

#endif  // TENON_CORE_OPS_TEXT_LITERAL_H_
