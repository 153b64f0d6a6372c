#include "core/ops/op_def.h"

namespace tenon::core {

const OpDef* OpDef::FindVersion(uint32_t number) const {
  const OpDef* found = this;
  while (found != nullptr && found->version != number) found = found->previous;
  return found;
}

StatusOr<const AttributeDef*> OpDef::FindAttribute(std::string_view attribute) const {
  for (const AttributeDef& candidate : attributes) {
    if (candidate.name == attribute) return &candidate;
  }
  std::vector<std::string_view> names;
  for (const AttributeDef& candidate : attributes) names.emplace_back(candidate.name);
  return Invalid("there is no attribute ", Quoted(attribute), "; ", name, " has ",
                 names.empty() ? "none" : Join(names, ", "));
}

std::string Describe(const Graph& graph, const Node& node) {
  std::string_view name = node.name;
  for (const ValueId output : node.outputs) {
    if (name.empty() && output >= 0 && output < graph.values.size()) {
      name = graph.values[output].name;
    }
  }
  return name.empty() ? node.op->name : Cat(node.op->name, " ", Quoted(name));
}

DType MainDType(const Graph& graph, const Node& node) {
  const ValueId input = node.op->main_input < 0 ? kNone : node.input(node.op->main_input);
  const ValueId main = input != kNone ? input : node.output();
  return main == kNone ? 0 : graph.type(main).dtype();
}

std::vector<std::string_view> DTypeNames(DTypeSet dtypes) {
  std::vector<std::string_view> names;
  for (DType dtype = 1; dtype <= kLastDType; ++dtype) {
    if (Contains(dtypes, dtype)) names.push_back(DTypeName(dtype));
  }
  return names;
}

}  // namespace tenon::core
