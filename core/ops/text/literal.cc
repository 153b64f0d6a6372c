#include "core/ops/text/literal.h"

#include <array>
#include <cmath>

#include "core/ops/infer.h"
#include "tenon/elements.hpp"

namespace tenon::core {
namespace {

// Indexed by TN_ATTRIBUTE_...
constexpr std::array<std::string_view, 9> kTypeNames = {"", "float",  "int",  "string", "tensor",
                                                        "", "floats", "ints", "strings"};
constexpr DTypeSet kReal = kFloats | kTinyFloats;
constexpr DTypeSet kWhole = kInts | kTinyInts | DTypes(TN_BOOL);

bool IsList(int32_t type) { return type >= TN_ATTRIBUTE_FLOATS; }

uint64_t ExtremeOf(DType dtype, bool largest) {
  if (dtype == TN_BOOL) return largest ? 1 : 0;
  if (!Contains(kSignedInts | DTypes(TN_I4, TN_I2), dtype)) return largest ? ~uint64_t{0} : 0;
  return (uint64_t{1} << (DTypeBits(dtype) - 1)) - (largest ? 1 : 0);
}

}  // namespace

std::string_view AttributeTypeName(int32_t type) {
  return type >= 0 && type < kTypeNames.size() ? kTypeNames[type] : "";
}

int32_t AttributeTypeFromName(std::string_view name) {
  for (int32_t type = 0; type < kTypeNames.size(); ++type) {
    if (kTypeNames[type] == name) return type;
  }
  return 0;
}

StatusOr<Tensor> AttributeToTensor(const tn_attribute& attribute) {
  const Tensor view = Tensor::Viewing(attribute);
  TN_REQUIRE(view.count() == attribute.count, "attribute ", attribute.name, " has ",
             attribute.count, " elements for the shape ", DimsToString(view.dims()));
  return Tensor::Copy(view.dtype(), view.dims(), view.data());
}

Status SetAttribute(Attributes& attributes, const AttributeDef& definition, const Tensor& value) {
  tn_attribute item{sizeof(tn_attribute), definition.type};
  item.count = value.count();
  Tensor elements = value;
  if (definition.type == TN_ATTRIBUTE_TENSOR) {
    item.dtype = value.dtype();
    item.rank = static_cast<int32_t>(value.dims().size());
    item.dims = value.dims().data();
  } else {
    const DType dtype = Attributes::ElementType(item);
    const bool converts = dtype == value.dtype() || value.count() == 0 ||
                          (dtype == TN_F32 && Contains(kNumbers, value.dtype()));
    TN_REQUIRE(converts && value.dims().size() == (IsList(item.type) ? 1 : 0), "attribute ",
               definition.name, " must be of type ", AttributeTypeName(item.type));
    TN_ASSIGN_OR_RETURN(elements, ConvertLiteral(value, dtype));
  }
  item.data = elements.data();
  attributes.Set(definition.name, item);
  return Ok();
}

StatusOr<Tensor> ConvertLiteral(const Tensor& literal, DType dtype) {
  if (literal.dtype() == dtype) return literal;
  TN_ASSIGN_OR_RETURN(Tensor result, Tensor::Create(dtype, literal.dims()));
  for (int64_t i = 0; i < literal.count(); ++i) {
    TN_REQUIRE(Contains(kReal | kWhole, literal.dtype()) && Contains(kReal | kWhole, dtype),
               "a literal of dtype ", DTypeName(literal.dtype()), " cannot become ",
               DTypeName(dtype));
    const double real = literal.DoubleAt(i);
    if (Contains(kWhole, dtype) && std::isinf(real)) {
      StoreBits(dtype, result.mutable_data(), i, ExtremeOf(dtype, real > 0));
    } else if (Contains(kInts | kTinyInts, dtype) && Contains(kWhole, literal.dtype())) {
      StoreBits(dtype, result.mutable_data(), i, static_cast<uint64_t>(literal.IntAt(i)));
    } else {
      StoreDouble(dtype, result.mutable_data(), i, real);
    }
  }
  return result;
}

Status CheckNoFractionIsLost(const Tensor& literal, DType dtype) {
  if (!Contains(kInts | kTinyInts, dtype) || !Contains(kReal, literal.dtype())) return Ok();
  for (int64_t i = 0; i < literal.count(); ++i) {
    const double real = literal.DoubleAt(i);
    TN_REQUIRE(real == std::trunc(real), "a number that is not whole cannot become ",
               DTypeName(dtype), "; Cast the other operand to a float");
  }
  return Ok();
}

}  // namespace tenon::core
