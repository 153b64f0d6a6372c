// The type of any value of a graph: its kind, dtype and shape, of which parts may be unknown.
#ifndef TENON_CORE_TYPES_TYPE_SPEC_H_
#define TENON_CORE_TYPES_TYPE_SPEC_H_

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/types/shape.h"
#include "tenon/dtype.hpp"

namespace tenon::core {

// As text: "f32[batch,3,?]", "i64[]" (a scalar), "f32[*]" (any rank), "sequence<f32[*]>",
// "optional<u8[2]>", "Slices{values:f32[?,4],indices:i64[?]}". A name that is not an identifier is
// in double quotes.
class TypeSpec {
 public:
  enum Kind : int32_t {
    kTensor = TN_KIND_TENSOR,
    kSequence = TN_KIND_SEQUENCE,
    kOptional = TN_KIND_OPTIONAL,
    kComposite,
  };
  using Field = std::pair<std::string, TypeSpec>;

  // A tensor of no known dtype or rank, as a value has before inference.
  TypeSpec() = default;
  static TypeSpec Tensor(DType dtype, DimSpan dims);
  static TypeSpec Unranked(DType dtype);
  static TypeSpec Sequence(TypeSpec element);
  static TypeSpec Optional(TypeSpec element);
  static TypeSpec Composite(std::string name, std::vector<Field> fields);

  static StatusOr<TypeSpec> Parse(std::string_view text);
  // Parses a type from the front of `text`, and removes it.
  static StatusOr<TypeSpec> ParsePrefix(std::string_view& text);
  std::string ToString() const;

  Kind kind() const { return kind_; }
  bool is_tensor() const { return kind_ == kTensor; }
  // Of a tensor, or of the tensors in a sequence or optional. 0 if not known.
  DType dtype() const { return dtype_; }
  bool has_rank() const { return ranked_; }
  int rank() const { return ranked_ ? static_cast<int>(dims_.size()) : TN_UNKNOWN; }
  const Dims& dims() const { return dims_; }
  // Whether this is a tensor with every dimension known.
  bool has_shape() const { return ranked_ && AllKnown(dims_); }
  // kUnknown unless has_shape().
  int64_t count() const { return has_shape() ? ElementCount(dims_) : kUnknown; }
  // Of a sequence or optional.
  const TypeSpec& element() const { return fields()[0].second; }
  const std::vector<Field>& fields() const;
  // Empty for any other kind.
  std::string_view composite_name() const;

  TypeSpec WithDType(DType dtype) const;
  void SetDim(int axis, int64_t dim) { dims_[axis] = dim; }
  // Makes a dimension the symbol of `name`.
  void NameDim(int axis, std::string_view name);
  // Empty unless the dimension is a symbol whose name this type holds.
  std::string_view DimName(int axis) const;
  // Takes the names of its symbols from `other`. Inference keeps symbols but not their names.
  void BorrowNames(const TypeSpec& other);

  // Whether some value has both types.
  bool IsCompatibleWith(const TypeSpec& other) const;
  // The most specific type that holds every value of both. Fails if kinds or dtypes differ.
  static StatusOr<TypeSpec> Common(const TypeSpec& a, const TypeSpec& b);
  // The tensors, sequences and optionals that a composite is made of, in order; or just this.
  std::vector<TypeSpec> Flatten() const;

  bool operator==(const TypeSpec& other) const;

 private:
  struct Details;

  static TypeSpec Nested(Kind kind, std::string name, std::vector<Field> fields);
  bool HasSameStructure(const TypeSpec& other) const;
  void AddName(std::string_view name);

  Kind kind_ = kTensor;
  DType dtype_ = 0;
  bool ranked_ = false;
  Dims dims_;
  std::shared_ptr<const Details> details_;  // Null for a tensor without names.
};

}  // namespace tenon::core

#endif  // TENON_CORE_TYPES_TYPE_SPEC_H_
