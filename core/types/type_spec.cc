#include "core/types/type_spec.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "core/base/limits.h"

namespace tenon::core {

struct TypeSpec::Details {
  std::string name;
  std::vector<Field> fields;
  std::vector<std::string> dim_names;  // In no order: each belongs to its own symbol.
};

namespace {

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

std::string NameToString(std::string_view name) {
  if (!name.empty() && !absl::ascii_isdigit(name[0]) &&
      std::ranges::all_of(name, IsWordCharacter)) {
    return std::string(name);
  }
  std::string out = "\"";
  for (const char c : name) out.append(c == '"' || c == '\\' ? "\\" : "") += c;
  return out + '"';
}

class Parser {
 public:
  explicit Parser(std::string_view& text) : rest_(text) {}

  StatusOr<TypeSpec> Type(int depth) {
    if (depth > kMaxNesting) return Invalid("a type is nested past the limit of ", kMaxNesting);
    TN_ASSIGN_OR_RETURN(std::string word, Name());
    if (Take('{')) return Composite(std::move(word), depth);
    if ((word == "sequence" || word == "optional") && Take('<')) {
      TN_ASSIGN_OR_RETURN(TypeSpec element, Type(depth + 1));
      if (!Take('>')) return Expected("'>'");
      return word == "sequence" ? TypeSpec::Sequence(std::move(element))
                                : TypeSpec::Optional(std::move(element));
    }
    const DType dtype = DTypeFromName(word);
    if (dtype == 0) return Invalid(Quoted(word), " is not a dtype, such as f32, i64 or bool");
    if (!Take('[')) return Expected("'['");
    return Shape(dtype);
  }

 private:
  StatusOr<TypeSpec> Composite(std::string name, int depth) {
    std::vector<TypeSpec::Field> fields;
    while (!Take('}')) {
      if (!fields.empty() && !Take(',')) return Expected("',' or '}'");
      TN_ASSIGN_OR_RETURN(std::string field, Name());
      if (!Take(':')) return Expected("':'");
      TN_ASSIGN_OR_RETURN(TypeSpec type, Type(depth + 1));
      fields.emplace_back(std::move(field), std::move(type));
    }
    return TypeSpec::Composite(std::move(name), std::move(fields));
  }

  StatusOr<TypeSpec> Shape(DType dtype) {
    if (Take('*')) {
      if (!Take(']')) return Expected("']'");
      return TypeSpec::Unranked(dtype);
    }
    Dims dims;
    std::vector<std::pair<int, std::string>> names;
    while (!Take(']')) {
      if (!dims.empty() && !Take(',')) return Expected("',' or ']'");
      dims.push_back(kUnknown);
      if (Take('?')) continue;
      const bool number = !rest_.empty() && absl::ascii_isdigit(rest_[0]);
      TN_ASSIGN_OR_RETURN(std::string word, Name());
      if (!number) {
        names.emplace_back(dims.size() - 1, std::move(word));
      } else if (const std::optional<int64_t> size = ParseInt(word)) {
        dims.back() = *size;
      } else {
        return Invalid(Quoted(word), " is not a size");
      }
    }
    TN_RETURN_IF_ERROR(CheckLimits(dims));
    TypeSpec type = TypeSpec::Tensor(dtype, dims);
    for (const auto& [axis, name] : names) type.NameDim(axis, name);
    return type;
  }

  StatusOr<std::string> Name() {
    std::string name;
    if (Take('"')) {
      for (; !rest_.empty() && rest_[0] != '"'; rest_.remove_prefix(1)) {
        if (rest_[0] == '\\' && rest_.size() > 1) rest_.remove_prefix(1);
        name += rest_[0];
      }
      if (!Take('"')) return Expected("'\"'");
      return name;
    }
    for (; !rest_.empty() && IsWordCharacter(rest_[0]); rest_.remove_prefix(1)) name += rest_[0];
    if (name.empty()) return Expected("a name or a size");
    return name;
  }

  bool Take(char c) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  Status Expected(std::string_view what) const {
    return Invalid("expected ", what, " in a type, at ",
                   rest_.empty() ? "its end" : Quoted(rest_.substr(0, 16)));
  }

  std::string_view& rest_;
};

}  // namespace

TypeSpec TypeSpec::Tensor(DType dtype, DimSpan dims) {
  TypeSpec type = Unranked(dtype);
  type.ranked_ = true;
  type.dims_.assign(dims.begin(), dims.end());
  return type;
}

TypeSpec TypeSpec::Unranked(DType dtype) {
  TypeSpec type;
  type.dtype_ = dtype;
  return type;
}

TypeSpec TypeSpec::Nested(Kind kind, std::string name, std::vector<Field> fields) {
  TypeSpec type;
  type.kind_ = kind;
  if (kind != kComposite) type.dtype_ = fields[0].second.dtype();
  type.details_ = std::make_shared<Details>(Details{std::move(name), std::move(fields), {}});
  return type;
}

TypeSpec TypeSpec::Sequence(TypeSpec element) {
  return Nested(kSequence, "sequence", {{"", std::move(element)}});
}

TypeSpec TypeSpec::Optional(TypeSpec element) {
  return Nested(kOptional, "optional", {{"", std::move(element)}});
}

TypeSpec TypeSpec::Composite(std::string name, std::vector<Field> fields) {
  return Nested(kComposite, std::move(name), std::move(fields));
}

StatusOr<TypeSpec> TypeSpec::ParsePrefix(std::string_view& text) { return Parser(text).Type(0); }

StatusOr<TypeSpec> TypeSpec::Parse(std::string_view text) {
  TN_ASSIGN_OR_RETURN(TypeSpec type, ParsePrefix(text));
  if (text.find_first_not_of(" \t\r\n") != std::string_view::npos) {
    return Invalid("unexpected ", Quoted(text.substr(0, 16)), " after the type ", type.ToString());
  }
  return type;
}

std::string TypeSpec::ToString() const {
  std::vector<std::string> parts;
  if (kind_ == kComposite) {
    for (const auto& [name, type] : fields())
      parts.push_back(Cat(NameToString(name), ":", type.ToString()));
    return Cat(NameToString(details_->name), "{", Join(parts, ","), "}");
  }
  if (!is_tensor()) return Cat(details_->name, "<", element().ToString(), ">");
  for (int axis = 0; axis < rank(); ++axis) {
    const std::string_view name = DimName(axis);
    parts.push_back(IsKnown(dims_[axis]) ? Cat(dims_[axis])
                    : name.empty()       ? "?"
                                         : NameToString(name));
  }
  return Cat(DTypeName(dtype_), "[", ranked_ ? Join(parts, ",") : "*", "]");
}

const std::vector<TypeSpec::Field>& TypeSpec::fields() const {
  static const auto* const kNoFields = new std::vector<Field>;
  return details_ != nullptr ? details_->fields : *kNoFields;
}

std::string_view TypeSpec::composite_name() const {
  return kind_ == kComposite ? std::string_view(details_->name) : std::string_view();
}

TypeSpec TypeSpec::WithDType(DType dtype) const {
  if (kind_ == kSequence || kind_ == kOptional) {
    return Nested(kind_, details_->name, {{"", element().WithDType(dtype)}});
  }
  TypeSpec type = *this;
  type.dtype_ = dtype;
  return type;
}

void TypeSpec::AddName(std::string_view name) {
  auto details =
      details_ != nullptr ? std::make_shared<Details>(*details_) : std::make_shared<Details>();
  details->dim_names.emplace_back(name);
  details_ = std::move(details);
}

void TypeSpec::NameDim(int axis, std::string_view name) {
  dims_[axis] = name.empty() ? kUnknown : NamedSymbol(name);
  if (!name.empty() && DimName(axis).empty()) AddName(name);
}

std::string_view TypeSpec::DimName(int axis) const {
  if (details_ == nullptr || !IsSymbol(dims_[axis])) return {};
  for (const std::string& name : details_->dim_names) {
    if (NamedSymbol(name) == dims_[axis]) return name;
  }
  return {};
}

void TypeSpec::BorrowNames(const TypeSpec& other) {
  if (!is_tensor() || other.details_ == nullptr) return;
  for (const std::string& name : other.details_->dim_names) {
    for (int axis = 0; axis < rank(); ++axis) {
      if (dims_[axis] == NamedSymbol(name)) NameDim(axis, name);
    }
  }
}

bool TypeSpec::HasSameStructure(const TypeSpec& other) const {
  if (kind_ != other.kind_) return false;
  if (is_tensor()) return dtype_ == other.dtype_ || dtype_ == 0 || other.dtype_ == 0;
  return details_->name == other.details_->name &&
         std::ranges::equal(fields(), other.fields(), {}, &Field::first, &Field::first);
}

bool TypeSpec::IsCompatibleWith(const TypeSpec& other) const {
  if (!HasSameStructure(other)) return false;
  for (size_t i = 0; i < fields().size(); ++i) {
    if (!fields()[i].second.IsCompatibleWith(other.fields()[i].second)) return false;
  }
  return !ranked_ || !other.ranked_ ||
         std::ranges::equal(dims_, other.dims_, [](int64_t a, int64_t b) {
           return a == b || !IsKnown(a) || !IsKnown(b);
         });
}

StatusOr<TypeSpec> TypeSpec::Common(const TypeSpec& a, const TypeSpec& b) {
  if (!a.HasSameStructure(b)) {
    return Invalid(a.ToString(), " and ", b.ToString(), " have no common type");
  }
  if (!a.is_tensor()) {
    std::vector<Field> fields = a.fields();
    for (size_t i = 0; i < fields.size(); ++i) {
      TN_ASSIGN_OR_RETURN(fields[i].second, Common(fields[i].second, b.fields()[i].second));
    }
    return Nested(a.kind_, a.details_->name, std::move(fields));
  }
  const DType dtype = a.dtype_ != 0 ? a.dtype_ : b.dtype_;
  if (!a.ranked_ || a.rank() != b.rank()) return Unranked(dtype);
  TypeSpec common = a.WithDType(dtype);
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.dims_[axis] != b.dims_[axis]) common.dims_[axis] = kUnknown;
  }
  return common;
}

std::vector<TypeSpec> TypeSpec::Flatten() const {
  if (kind_ != kComposite) return {*this};
  std::vector<TypeSpec> leaves;
  for (const Field& field : fields()) {
    for (TypeSpec& leaf : field.second.Flatten()) leaves.push_back(std::move(leaf));
  }
  return leaves;
}

bool TypeSpec::operator==(const TypeSpec& other) const {
  if (kind_ != other.kind_ || dtype_ != other.dtype_) return false;
  if (is_tensor()) return ranked_ == other.ranked_ && dims_ == other.dims_;
  return details_->name == other.details_->name && fields() == other.fields();
}

}  // namespace tenon::core
