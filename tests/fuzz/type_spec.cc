// Text is refused as invalid, or gives a type that prints as text for the same type.
#include "core/types/type_spec.h"

#include "tests/fuzz/target.h"

void tenon::fuzz::TryInput(std::string_view bytes) {
  using core::TypeSpec;
  const core::StatusOr<TypeSpec> type = TypeSpec::Parse(bytes);
  if (!type.ok())
    return Require(core::CodeOf(type.status()) == TN_INVALID, core::MessageOf(type.status()));
  const std::string text = type->ToString();
  const core::StatusOr<TypeSpec> again = TypeSpec::Parse(text);
  Require(again.ok() && *again == *type, "it printed as another type: " + text);
  const core::StatusOr<TypeSpec> common = TypeSpec::Common(*type, *again);
  Require(common.ok() && *common == *type && type->IsCompatibleWith(*again),
          "it does not agree with itself: " + text);
}
