#include "core/runtime/execution/state_shapes.h"

#include <algorithm>

#include "core/ops/infer.h"
#include "core/passes/optimize.h"

namespace tenon::core {
namespace {

StatusOr<Graph> InferWith(const StateLayout& layout, std::span<const RuntimeValue> inputs,
                          const std::vector<Dims>& states) {
  Graph graph = layout.growing;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    TypeSpec& type = graph.values[graph.inputs[i]].type;
    if (!type.is_tensor()) continue;
    type = TypeSpec::Tensor(type.dtype(),
                            i < inputs.size() ? inputs[i].dims : states[i - inputs.size()]);
  }
  TN_RETURN_IF_ERROR(InferTypes(graph));
  return graph;
}

const TypeSpec& OutputType(const Graph& graph, const StateLayout& layout, size_t state) {
  return graph.type(graph.outputs[graph.outputs.size() - layout.entries.size() + state].value);
}

int64_t SizeNamed(std::string_view name, const std::vector<Port>& ports,
                  std::span<const RuntimeValue> inputs) {
  for (size_t i = 0; i < ports.size() && !name.empty(); ++i) {
    for (int axis = 0; axis < ports[i].type.rank(); ++axis) {
      if (ports[i].type.DimName(axis) == name) return inputs[i].dims[axis];
    }
  }
  return kUnknown;
}

}  // namespace

Status CompleteStateShapes(const CompiledGraph& program, std::span<const RuntimeValue> inputs,
                           std::vector<Dims>& states) {
  const StateLayout& layout = program.state();
  // Names may settle what a second inference needs.
  for (int round = 0; round < 2 && !std::ranges::all_of(states, AllKnown); ++round) {
    TN_ASSIGN_OR_RETURN(const Graph graph, InferWith(layout, inputs, states));
    for (size_t i = 0; i < states.size(); ++i) {
      const TypeSpec& output = OutputType(graph, layout, i);
      for (int axis = 0; axis < std::ssize(states[i]); ++axis) {
        int64_t& dim = states[i][axis];
        if (!IsKnown(dim) && output.has_rank()) dim = std::max(output.dims()[axis], kUnknown);
        if (!IsKnown(dim)) {
          dim = SizeNamed(layout.entries[i].input.type.DimName(axis), program.signature().inputs,
                          inputs);
        }
      }
    }
  }
  for (size_t i = 0; i < states.size(); ++i) {
    const std::string& name = layout.entries[i].input.name;
    TN_REQUIRE(AllKnown(states[i]), "the inputs do not tell the whole shape of state ",
               Quoted(name), ", only ", DimsToString(states[i]),
               ": set the state, or compile with the option shape:", name);
  }
  return Ok();
}

StatusOr<int64_t> CountNewSteps(const CompiledGraph& program, std::span<const RuntimeValue> inputs,
                                const std::vector<Dims>& states, int64_t length) {
  const StateLayout& layout = program.state();
  const std::optional<size_t> mask = layout.fixed->padded_input;
  std::string premise = Cat("with ", length, " steps in the state");
  int64_t total = kUnknown;
  if (mask) {
    total = inputs[*mask].dims.back();
    premise += Cat(", and input ", Quoted(program.signature().inputs[*mask].name), " for ", total,
                   " in all");
    TN_REQUIRE(total >= length, premise, ": it must cover the state's steps and the new ones");
  }
  StatusOr<Graph> graph = InferWith(layout, inputs, states);
  if (!graph.ok()) return Within(graph.status(), premise);
  const auto size_of = [&](ValueAxis at) {
    const TypeSpec& type = graph->type(at.value);
    return type.has_rank() ? type.dims()[at.axis] : kUnknown;
  };
  const auto longest = [&] { return size_of(std::ranges::max(layout.fixed->totals, {}, size_of)); };
  if (!IsKnown(total) && !IsKnown(longest())) {  // Only computing the shapes will tell.
    Folder folder(program.target().evaluate);
    TN_RETURN_IF_ERROR(Optimize(*graph, program.target().catalog->ops(), &folder));
  }
  if (!IsKnown(total)) total = longest();
  if (!IsKnown(total)) return Unsupported("how far the state grows depends on data");
  for (const ValueAxis at : layout.fixed->updates) {
    TN_REQUIRE(!IsKnown(size_of(at)) || length + size_of(at) == total, premise, ": the run adds ",
               size_of(at), ", which does not make ", total);
  }
  for (const ValueAxis at : layout.fixed->totals) {
    TN_REQUIRE(!IsKnown(size_of(at)) || size_of(at) == total, premise, ": ",
               Quoted(graph->values[at.value].name), " is ", graph->type(at.value).ToString(),
               ", where ", total, " steps are needed along axis ", at.axis);
  }
  return total - length;
}

}  // namespace tenon::core
