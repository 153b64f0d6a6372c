#include <algorithm>
#include <cstring>
#include <vector>

#include "core/api/handles.h"

using namespace tenon::core;  // NOLINT(google-build-using-namespace): C functions have none.

// A type, and all that tn_type_info points to.
struct tn_type : Tagged<0x74'6e'74'79'70'65> {
  explicit tn_type(TypeSpec described)
      : spec(std::move(described)), text(spec.ToString()), name(spec.composite_name()) {
    for (int axis = 0; axis < spec.rank(); ++axis) {
      dims.push_back(std::max(spec.dims()[axis], kUnknown));
      names.emplace_back(spec.DimName(axis));
    }
    for (const TypeSpec::Field& field : spec.fields()) names.push_back(field.first);
    for (const std::string& each : names) name_pointers.push_back(each.c_str());
  }
  tn_type(const tn_type&) = delete;
  tn_type& operator=(const tn_type&) = delete;

  const TypeSpec spec;
  const std::string text;
  const std::string name;
  std::vector<int64_t> dims;
  std::vector<std::string> names;  // Of the dimensions or the fields: no type has both.
  std::vector<const char*> name_pointers;
};

static_assert(int32_t{TypeSpec::kComposite} == TN_KIND_COMPOSITE);

Status tenon::core::GiveType(StatusOr<TypeSpec> spec, tn_type** out) {
  TN_RETURN_IF_ERROR(spec.status());
  *out = new tn_type(*std::move(spec));
  return Ok();
}

tn_status* tn_type_parse(const char* text, tn_type** type) {
  return Guard(__func__, {text, type}, [&] { return GiveType(TypeSpec::Parse(text), type); });
}

tn_status* tn_type_describe(const tn_type* type, tn_type_info* info) {
  return Guard(__func__, {type, info}, [&] {
    if (info->size < sizeof info->size) return Invalid("set the `size` of the tn_type_info first");
    const tn_type_info full = {info->size,
                               type->spec.kind(),
                               type->spec.dtype(),
                               type->spec.rank(),
                               type->dims.data(),
                               type->name_pointers.data(),
                               type->text.c_str(),
                               type->name.c_str(),
                               type->name_pointers.data(),
                               static_cast<uint32_t>(type->spec.fields().size())};
    std::memcpy(info, &full, std::min<size_t>(info->size, sizeof full));
    return Ok();
  });
}

tn_status* tn_type_field(const tn_type* type, uint32_t index, tn_type** field) {
  return Guard(__func__, {type, field}, [&] {
    if (index >= type->spec.fields().size()) return Invalid(type->text, " has no field ", index);
    return GiveType(type->spec.fields()[index].second, field);
  });
}

int32_t tn_type_is_compatible(const tn_type* a, const tn_type* b) {
  return IsUsable(a) && IsUsable(b) && a->spec.IsCompatibleWith(b->spec) ? 1 : 0;
}

tn_status* tn_type_common(const tn_type* a, const tn_type* b, tn_type** common) {
  return Guard(__func__, {a, b, common},
               [&] { return GiveType(TypeSpec::Common(a->spec, b->spec), common); });
}

void tn_type_release(tn_type* type) { Release(type); }

tn_status* tn_tensor_type(const tn_tensor* tensor, tn_type** type) {
  return Guard(__func__, {tensor, type}, [&] { return GiveType(tensor->value.type(), type); });
}
