#include "core/passes/quantized/carry.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/ops/quantized_ops.h"
#include "core/ops/standard/table.h"
#include "core/passes/quantized/edges.h"

namespace tenon::core {
namespace {

// The quantisation of a node of this op, if it is one for activations.
Quantization ActivationOf(const Edges& edges, const Node* node, bool (*is_op)(const Node&)) {
  const Quantization found = node != nullptr && is_op(*node) ? edges.Read(node) : Quantization();
  return edges.IsActivation(found) ? found : Quantization();
}

// Whether the node passes on the value's elements, clamped at most.
bool PassesOn(const Edges& edges, const Node* node, ValueId id) {
  return node != nullptr && node->input(0) == id &&
         (OnlyMovesData(*node->op) || edges.IsConstantClamp(node));
}

// Rounds each of these values to a quantisation's steps, between its producer and its readers.
void InsertPairs(const Edges& edges, const std::map<ValueId, Quantization>& values) {
  Graph& graph = edges.graph();
  for (Node& node : std::exchange(graph.nodes, {})) {
    const size_t producer = graph.nodes.size();
    const ValueIds outputs = graph.nodes.emplace_back(std::move(node)).outputs;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto found = values.find(outputs[i]);
      if (found == values.end()) continue;
      const Quantization& steps = found->second;
      const ValueId zero_point = steps.zero_point != kNone
                                     ? steps.zero_point
                                     : graph.AddConstant(Tensor::IntScalar(steps.dtype, 0));
      const auto add = [&](std::string_view name, ValueId from, ValueId to) {
        const OpDef* op = FindStandardOp(name);
        graph.nodes.push_back({.op = op,
                               .inputs = {from, steps.scale, zero_point},
                               .outputs = {to},
                               .attributes = op->defaults,
                               .origin = graph.nodes[producer].origin});
      };
      const ValueId real = graph.nodes[producer].outputs[i] = edges.AddLike(outputs[i], TN_F32);
      const ValueId integers = edges.AddLike(outputs[i], steps.dtype);
      add("QuantizeLinear", real, integers);
      add("DequantizeLinear", integers, outputs[i]);
    }
  }
}

// Conv, MaxPool, QuantizeLinear: the convolution's result is quantised already.
void CarryBackward(const Edges& edges) {
  const Graph& graph = edges.graph();
  // By value: whether it is a DequantizeLinear's result, moved at most; and whether it is computed
  // from one, and then clamped at most.
  std::vector<bool> dequantized(graph.values.size());
  std::vector<bool> computed(graph.values.size());
  for (const Node& node : graph.nodes) {
    const auto any_input = [&](const std::vector<bool>& holds) {
      return std::ranges::any_of(node.inputs, [&](ValueId id) { return id != kNone && holds[id]; });
    };
    for (const ValueId id : node.outputs) {
      if (id == kNone) continue;
      if (ActivationOf(edges, &node, IsDequantize)) {
        dequantized[id] = true;
      } else if (OnlyMovesData(*node.op) || IsClamp(*node.op)) {
        dequantized[id] = dequantized[node.inputs[0]];
        computed[id] = computed[node.inputs[0]] && IsClamp(*node.op);
      } else {
        computed[id] = any_input(dequantized) && QuantizedOpOf(*node.op) != nullptr;
      }
    }
  }
  std::map<ValueId, Quantization> pairs;
  for (const Node& node : graph.nodes) {
    const Quantization steps = ActivationOf(edges, &node, IsQuantize);
    for (const Node* reader = &node; steps;) {
      const ValueId id = reader->inputs[0];
      const Node* producer = edges.Producer(id);
      if (producer == nullptr || edges.SoleReader(id) != reader) break;
      if (computed[id] && OnlyMovesData(*reader->op)) pairs[id] = steps;
      if (computed[id] || !PassesOn(edges, producer, producer->input(0)) ||
          std::ranges::count(producer->outputs, kNone) + 1 != std::ssize(producer->outputs)) {
        break;
      }
      reader = producer;
    }
  }
  InsertPairs(edges, pairs);
}

// DequantizeLinear, Reshape, MatMul, QuantizeLinear: the product's operand is quantised still.
void CarryForward(const Edges& edges) {
  const Graph& graph = edges.graph();
  // By value: whether it is quantised after being moved at most; and whether it is so, or is
  // moved to an op whose result is. Nothing is carried towards float ops, where it would only cost.
  std::vector<bool> quantized(graph.values.size());
  std::vector<bool> wanted(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const auto any_output = [&](const std::vector<bool>& holds) {
      return std::ranges::any_of(node->outputs,
                                 [&](ValueId id) { return id != kNone && holds[id]; });
    };
    for (const ValueId id : node->inputs) {
      if (id == kNone) continue;
      if (id == node->inputs[0] && ActivationOf(edges, &*node, IsQuantize)) {
        quantized[id] = wanted[id] = true;
      } else if (PassesOn(edges, &*node, id)) {
        quantized[id] = quantized[id] || any_output(quantized);
        wanted[id] = wanted[id] || any_output(wanted);
      } else if (any_output(quantized) && QuantizedOpOf(*node->op) != nullptr) {
        wanted[id] = true;
      }
    }
  }
  std::map<ValueId, Quantization> pairs;
  for (const Node& node : graph.nodes) {
    // Relu keeps values on their steps, since zero is one of them.
    if (!OnlyMovesData(*node.op) && node.op->name != "Relu") continue;
    const auto carried = pairs.find(node.inputs[0]);
    const Quantization steps =
        carried != pairs.end() ? carried->second
                               : ActivationOf(edges, edges.Producer(node.inputs[0]), IsDequantize);
    const auto is_wanted = [&](ValueId id) { return id != kNone && wanted[id]; };
    if (!steps || std::ranges::none_of(node.outputs, is_wanted)) continue;
    for (const ValueId id : node.outputs) {
      if (id == kNone || graph.type(id).dtype() != TN_F32) continue;
      const Quantization next = ActivationOf(edges, edges.SoleReader(id), IsQuantize);
      if (!next || !(IsClamp(*node.op) || edges.AreEqual(next, steps))) pairs[id] = steps;
    }
  }
  InsertPairs(edges, pairs);
}

// Sends readers past the pairs that do nothing, and drops what is then unread.
void SkipNeedlessPairs(const Edges& edges) {
  Graph& graph = edges.graph();
  std::map<ValueId, ValueId> same;
  std::vector<bool> skipped(graph.nodes.size());
  const auto resolve = [&](ValueId& id) {
    if (const auto found = same.find(id); found != same.end()) id = found->second;
  };
  for (Node& node : graph.nodes) {
    for (ValueId& id : node.inputs) resolve(id);
    const Node* dequantize = edges.Producer(node.input(0));
    const Quantization before = ActivationOf(edges, dequantize, IsDequantize);
    if (!before) continue;
    const auto is_as_before = [&](const Node* quantize) {
      const Quantization steps = ActivationOf(edges, quantize, IsQuantize);
      return steps && edges.AreEqual(steps, before);
    };
    const ValueId integers = dequantize->inputs[0];
    const Node* quantize = edges.Producer(integers);
    if (node.op->Is(kShapeOnly)) {
      node.inputs[0] = integers;
    } else if (is_as_before(&node)) {
      same[node.output()] = integers;
      skipped[edges.IdOf(node)] = true;
    } else if (edges.IsConstantClamp(&node) && is_as_before(quantize) &&
               is_as_before(edges.SoleReader(node.output())) &&
               edges.SoleReader(node.inputs[0]) == &node &&
               edges.SoleReader(integers) == dequantize) {
      // The clamp joins the node that computes its input.
      node.inputs[0] = quantize->inputs[0];
      skipped[edges.IdOf(*quantize)] = true;
    } else {
      continue;
    }
    skipped[edges.IdOf(*dequantize)] = true;
  }
  for (Output& output : graph.outputs) resolve(output.value);
  RemoveUnreadNodes(graph, skipped);
}

}  // namespace

void CarryQuantization(Graph& graph, std::vector<TypeSpec>& largest) {
  for (const auto pass : {CarryBackward, CarryForward, SkipNeedlessPairs})
    pass(Edges(graph, largest));
}

}  // namespace tenon::core
