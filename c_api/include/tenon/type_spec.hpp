// The type of any value. Header-only.
#ifndef TENON_TYPE_SPEC_HPP_
#define TENON_TYPE_SPEC_HPP_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon {

// A tensor, a sequence, an optional, or a composite of named fields. It is made from its text:
// "f32[batch,3,?]", "i64[]", "f32[*]", "sequence<f32[*]>", "Slices{values:f32[?,4],rows:i64[?]}".
class TypeSpec : public internal::Handle<tn_type, tn_type_release> {
 public:
  using Field = std::pair<std::string, TypeSpec>;

  explicit TypeSpec(tn_type* raw) : Handle(raw) {
    info_.size = sizeof info_;
    Check(tn_type_describe(raw, &info_));
  }
  TypeSpec(const char* text) : TypeSpec(internal::Make<tn_type>(tn_type_parse, text)) {}
  TypeSpec(const std::string& text) : TypeSpec(text.c_str()) {}

  static TypeSpec Composite(std::string_view name, const std::vector<Field>& fields) {
    std::string text = Quote(name) + '{';
    for (const auto& [field, type] : fields) {
      text += (text.back() == '{' ? "" : ",") + Quote(field) + ':' + type.ToString();
    }
    return text + '}';
  }
  // The most specific type that holds every value of both. Throws if they differ in more than their
  // shapes.
  static TypeSpec Common(const TypeSpec& a, const TypeSpec& b) {
    return TypeSpec(internal::Make<tn_type>(tn_type_common, a.raw(), b.raw()));
  }
  // Any name, in the form that it has in a type's text.
  static std::string Quote(std::string_view name) {
    std::string text = "\"";
    for (const char c : name) {
      if (c == '\0') throw Error(TN_INVALID, "a name in a type cannot hold a NUL");
      if (c == '"' || c == '\\') text += '\\';
      text += c;
    }
    return text + '"';
  }

  std::string ToString() const { return info_.text; }
  int32_t kind() const { return info_.kind; }  // TN_KIND_TENSOR, ...
  DType dtype() const { return info_.dtype; }
  // TN_UNKNOWN, unless this is a tensor of known rank.
  int32_t rank() const { return info_.rank; }
  // TN_UNKNOWN where the size is not known.
  std::span<const int64_t> dims() const {
    return {info_.dims, static_cast<size_t>(rank() < 0 ? 0 : rank())};
  }
  // Empty if the dimension has none.
  std::string_view dim_name(size_t axis) const {
    return axis < dims().size() ? info_.dim_names[axis] : "";
  }
  // Of a composite.
  std::string_view name() const { return info_.name; }
  // A sequence or optional has one: its element.
  std::vector<Field> fields() const {
    std::vector<Field> all;
    for (uint32_t i = 0; i < info_.num_fields; ++i) {
      all.emplace_back(info_.field_names[i],
                       TypeSpec(internal::Make<tn_type>(tn_type_field, raw(), i)));
    }
    return all;
  }
  // The tensors, sequences and optionals that a composite is made of, in order; or just this.
  std::vector<TypeSpec> Flatten() const {
    if (kind() != TN_KIND_COMPOSITE) return {*this};
    std::vector<TypeSpec> leaves;
    for (const Field& field : fields()) {
      for (TypeSpec& leaf : field.second.Flatten()) leaves.push_back(std::move(leaf));
    }
    return leaves;
  }

  // Whether some value has both types.
  bool IsCompatibleWith(const TypeSpec& other) const {
    return tn_type_is_compatible(raw(), other.raw()) != 0;
  }
  bool operator==(const TypeSpec& other) const {
    return std::string_view(info_.text) == other.info_.text;
  }

 private:
  tn_type_info info_{};
};

}  // namespace tenon

#endif  // TENON_TYPE_SPEC_HPP_
