#include "core/onnx/any_size.h"

#include <map>
#include <utility>

#include "core/ops/build.h"

namespace tenon::core {

Status ExpandForAnySize(Graph& graph, const Node& node, std::string_view text,
                        const OpRegistry& registry) {
  std::map<ValueId, Value> hidden;
  for (const ValueId id : node.inputs) {
    if (id == kNone) continue;
    Value& value = graph.values[id];
    if (!value.type.is_tensor() || !value.type.has_rank()) continue;
    if (value.constant && !value.is_default) continue;
    hidden.emplace(id, value);
    value.type = TypeSpec::Tensor(value.type.dtype(), Dims(value.type.rank(), kUnknown));
    value.constant = {};
  }
  Status status = Expand(graph, node, text, registry);
  for (auto& [id, value] : hidden) graph.values[id] = std::move(value);
  return status;
}

}  // namespace tenon::core
