#include "core/ops/text/signature.h"

#include <algorithm>
#include <bit>

#include "core/ops/infer.h"

namespace tenon::core {
namespace {

constexpr DTypeSet kComplex = DTypes(TN_C64, TN_C128);
constexpr DTypeSet kSixBits = DTypes(TN_F6E2M3, TN_F6E3M2);
// A set never grows, since that would change the released ops, and plugins' ops, that name it.
constexpr DTypeSet kAny = kAllDTypes & ~kSixBits;
constexpr std::pair<std::string_view, DTypeSet> kNamedSets[] = {
    {"float", kFloats},
    {"sint", kSignedInts},
    {"uint", kUnsignedInts},
    {"int", kInts},
    {"number", kNumbers},
    {"index", DTypes(TN_I32, TN_I64)},
    {"byte", DTypes(TN_I8, TN_U8)},
    {"wide", kFloats | DTypes(TN_I32, TN_I64, TN_U32, TN_U64)},
    {"f8", DTypes(TN_F8E4M3FN, TN_F8E4M3FNUZ, TN_F8E5M2, TN_F8E5M2FNUZ)},
    {"f6", kSixBits},
    {"tiny", (kTinyFloats | kTinyInts) & kAny & ~DTypes(TN_F8E8M0)},
    {"complex", kComplex},
    {"plain", kNumbers | kComplex | DTypes(TN_BOOL, TN_STRING)},
    {"any", kAny},
};

constexpr std::pair<std::string_view, uint32_t> kKindWords[] = {
    {"", 1 << TN_KIND_TENSOR},
    {"sequence", 1 << TN_KIND_SEQUENCE},
    {"optional", 1 << TN_KIND_OPTIONAL},
    {"data", 1 << TN_KIND_TENSOR | 1 << TN_KIND_SEQUENCE},
    {"value", 1 << TN_KIND_TENSOR | 1 << TN_KIND_SEQUENCE | 1 << TN_KIND_OPTIONAL},
};

// `spellings` has the text of each of the op's variables so far.
StatusOr<std::vector<Parameter>> MakeParameters(const std::vector<ParameterText>& texts, OpDef& op,
                                                std::vector<std::string_view>& spellings) {
  std::vector<Parameter> parameters;
  for (const ParameterText& text : texts) {
    TN_REQUIRE(!text.variadic || &text == &texts.back(), text.name,
               " is variadic, so it must come last");
    for (const Parameter& other : parameters) {
      TN_REQUIRE(other.name != text.name, text.name, " is declared twice");
    }
    Parameter parameter{text.name, 0, 0, text.optional, text.variadic, text.type};
    for (const auto& [word, kinds] : kKindWords) {
      if (word == text.kind) parameter.kinds = kinds;
    }
    TN_REQUIRE(parameter.kinds != 0, Quoted(text.kind), " is not a kind of value");
    DTypeSet dtypes = kAny;
    auto same = spellings.end();
    if (text.type) {
      TN_REQUIRE(text.type->kind() != TypeSpec::kComposite, text.name, " cannot be a composite");
      parameter.kinds = 1 << text.type->kind();
      dtypes = DTypes(text.type->dtype());
    } else if (!text.dtypes.empty()) {
      TN_ASSIGN_OR_RETURN(dtypes, ParseDTypes(text.dtypes));
      same = std::ranges::find(spellings, text.dtypes);
    }
    parameter.variable = static_cast<int>(same - spellings.begin());
    if (same == spellings.end()) {
      spellings.emplace_back(text.dtypes);
      op.variables.push_back(dtypes);
    }
    parameters.push_back(std::move(parameter));
  }
  return parameters;
}

}  // namespace

StatusOr<DTypeSet> ParseDTypes(std::string_view text) {
  text = text.substr(0, text.find('\''));
  DTypeSet set = 0;
  for (size_t at = 0; at <= text.size();) {
    const size_t end = std::min(text.find_first_of("|-", at), text.size());
    const std::string_view name = text.substr(at, end - at);
    const DType dtype = DTypeFromName(name);
    DTypeSet part = dtype == 0 ? 0 : DTypes(dtype);
    for (const auto& [set_name, members] : kNamedSets) {
      if (set_name == name) part = members;
    }
    TN_REQUIRE(part != 0, Quoted(name), " is not a dtype or a set of them");
    set = at > 0 && text[at - 1] == '-' ? set & ~part : set | part;
    at = end + 1;
  }
  TN_REQUIRE(set != 0, Quoted(text), " holds no dtype");
  return set;
}

Status SetSignature(OpDef& op, const Function& header) {
  TN_REQUIRE(!header.outputs.empty(), "an op needs an output");
  std::vector<std::string_view> spellings;
  TN_ASSIGN_OR_RETURN(op.inputs, MakeParameters(header.inputs, op, spellings));
  TN_ASSIGN_OR_RETURN(op.outputs, MakeParameters(header.outputs, op, spellings));
  op.attributes = header.attributes;
  op.defaults = header.defaults;
  for (const AttributeDef& attribute : op.attributes) {
    TN_REQUIRE(*op.FindAttribute(attribute.name) == &attribute, "attribute ", attribute.name,
               " is declared twice");
  }

  op.main_input = header.inputs.empty() || header.outputs[0].main ? -1 : 0;
  for (int i = 0; i < header.inputs.size(); ++i) {
    if (header.inputs[i].main) op.main_input = i;
    if (!header.inputs[i].plan_time) continue;
    TN_REQUIRE(i < 32 && !op.inputs[i].variadic, op.inputs[i].name, " cannot be plan-time");
    op.plan_time_inputs |= uint32_t{1} << i;
  }
  for (Parameter& output : op.outputs) {
    const DTypeSet dtypes = op.variables[output.variable];
    if (std::has_single_bit(dtypes)) output.dtype = std::countr_zero(dtypes);
    for (int i = 0; i < op.inputs.size() && output.dtype_input < 0; ++i) {
      if (op.inputs[i].variable == output.variable && !op.inputs[i].optional) {
        output.dtype_input = i;
      }
    }
  }
  return Ok();
}

}  // namespace tenon::core
