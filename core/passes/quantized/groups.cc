#include "core/passes/quantized/groups.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

#include "core/ops/quantized_ops.h"
#include "core/ops/registry.h"
#include "core/ops/standard/table.h"
#include "core/passes/quantized/bias.h"
#include "core/passes/quantized/carry.h"
#include "core/passes/quantized/edges.h"
#include "core/passes/staging.h"
#include "tenon/elements.hpp"

namespace tenon::core {
namespace {

// An input or output of the node that is being formed.
struct Port {
  ValueId value = kNone;
  Quantization quantization = {};
};

// A group, while it is being matched.
struct Match {
  const OpDef* op = nullptr;        // On real numbers.
  const Node* principal = nullptr;  // It gives the name and the attributes.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  // Nodes that prepare its inputs. Others may read them too, so the group gets copies.
  std::vector<const Node*> shared;
  std::vector<const Node*> owned;  // In order.
  const Node* place = nullptr;     // One of `owned`, where all inputs are ready.
};

class Matcher {
 public:
  explicit Matcher(const Edges& edges) : edges_(edges), graph_(edges.graph()) {}

  std::optional<Match> Find(const Node& node) const {
    if (node.output() == kNone) return {};
    const std::string& name = node.op->name;
    Match match{.op = node.op, .principal = &node, .owned = {&node}, .place = &node};
    const bool found = IsQuantize(node)              ? MatchRequantization(match)
                       : name.starts_with("QLinear") ? MatchQLinear(match)
                       : name == "ConvInteger" || name == "MatMulInteger"
                           ? MatchIntegerProduct(match)
                       : IsProduct(*node.op) ? MatchProduct(match)
                                             : MatchOther(match);
    return found ? std::optional(std::move(match)) : std::nullopt;
  }

 private:
  // The integers that a DequantizeLinear reads to give this value.
  Port Dequantized(ValueId id) const {
    const Node* producer = edges_.Producer(id);
    if (producer == nullptr || !IsDequantize(*producer)) return {};
    return {producer->inputs[0], edges_.Read(producer)};
  }

  void TakeInput(Match& match, size_t input, const Port& port) const {
    match.shared.push_back(edges_.Producer(match.inputs[input].value));
    match.inputs[input] = port;
  }

  // Narrows the integers' range to what the clamps, which are in order, let through.
  Quantization Clamped(const Quantization& whole, std::span<const Node* const> clamps) const {
    Quantization result = whole;
    for (const Node* clamp : clamps) {
      const auto bound = [&](size_t i, int32_t otherwise) {
        const ValueId id = clamp->input(i);
        return id != kNone ? edges_.Quantize(whole, edges_.constant(id).DoubleAt(0)) : otherwise;
      };
      const int32_t low =
          clamp->op->name == "Relu" ? edges_.Quantize(whole, 0) : bound(1, whole.min);
      const int32_t high = bound(2, whole.max);
      for (int32_t* end : {&result.min, &result.max}) *end = std::min(std::max(*end, low), high);
    }
    return result;
  }

  // Takes the clamps and the QuantizeLinear that follow an output, if that is all that reads it.
  bool TakeOutput(Match& match, size_t output) const {
    std::vector<const Node*> nodes;
    ValueId id = match.outputs[output].value;
    while (edges_.IsConstantClamp(edges_.SoleReader(id)))
      id = nodes.emplace_back(edges_.SoleReader(id))->output();
    const Node* quantize = edges_.SoleReader(id);
    const Quantization steps = edges_.Read(quantize);
    if (!edges_.IsActivation(steps) || !IsQuantize(*quantize)) return false;
    match.outputs[output] = {quantize->output(), Clamped(steps, nodes)};
    nodes.push_back(quantize);
    match.owned.insert(match.owned.end(), nodes.begin(), nodes.end());
    return true;
  }

  static void ListPorts(Match& match) {
    for (const ValueId id : match.principal->inputs) match.inputs.push_back({id});
    for (const ValueId id : match.principal->outputs) match.outputs.push_back({id});
  }

  bool MatchRequantization(Match& match) const {
    const Quantization steps = edges_.Read(match.principal);
    ValueId id = match.principal->inputs[0];
    while (edges_.IsConstantClamp(edges_.Producer(id)) && edges_.SoleReader(id) != nullptr)
      id = (*match.owned.insert(match.owned.begin(), edges_.Producer(id)))->inputs[0];
    const Port x = Dequantized(id);
    if (!edges_.IsActivation(steps) || !edges_.IsActivation(x.quantization)) return false;
    match.op = FindStandardOp("Identity");
    match.inputs = {{id}};
    TakeInput(match, 0, x);
    match.outputs = {{match.principal->output(),
                      Clamped(steps, std::span(match.owned).first(match.owned.size() - 1))}};
    return true;
  }

  // Any op whose every operand and result is quantised, or else a Gather from quantised weights.
  bool MatchOther(Match& match) const {
    const OpDef& op = *match.op;
    if (std::ranges::none_of(match.principal->inputs,
                             [&](ValueId id) { return bool{Dequantized(id).quantization}; }) ||
        !(op.Is(kAlias) || QuantizedOpOf(op) != nullptr)) {
      return false;
    }
    ListPorts(match);
    const Match plain = match;
    if (TakeAllPorts(match) && (!op.Is(kAlias) || KeepsQuantization(match))) return true;
    match = plain;
    const Port table = Dequantized(match.inputs[0].value);
    if (WeightsInput(op) != 0 || !edges_.IsStatic(table.quantization) ||
        table.quantization.dtype == TN_I32 || !edges_.constant(table.value)) {
      return false;
    }
    TakeInput(match, 0, table);
    return true;
  }

  bool TakeAllPorts(Match& match) const {
    for (size_t i = 0; i < match.inputs.size(); ++i) {
      const ValueId id = match.inputs[i].value;
      if (id == kNone || !Contains(kFloats, graph_.type(id).dtype())) continue;
      const Port port = Dequantized(id);
      if (!IsOperand(*match.op, i)) {
        if (!edges_.constant(id) && !match.op->IsPlanTime(i)) return false;
      } else if (edges_.IsActivation(port.quantization)) {
        TakeInput(match, i, port);
      } else if (!edges_.constant(id) && !(port.quantization && edges_.constant(port.value))) {
        return false;  // A constant operand may stay a float, for a claim that takes floats.
      }
    }
    for (size_t i = 0; i < match.outputs.size(); ++i) {
      if (match.outputs[i].value != kNone && !TakeOutput(match, i)) return false;
    }
    return !match.shared.empty();
  }

  // Whether a product can take the weights with these scales.
  bool AreWeights(const Match& match, const Port& weights) const {
    const Quantization& steps = weights.quantization;
    if (!edges_.IsStatic(steps) || steps.dtype == TN_I32) return false;
    if (steps.axis == kNone) return true;
    const WeightAxes axes = AxesOfWeights(match, graph_.type(weights.value).rank());
    if (steps.block_size > 0) return steps.axis == axes.depth;
    const auto is_vector = [&](ValueId id) { return id == kNone || graph_.type(id).rank() <= 1; };
    return steps.axis == axes.channel && is_vector(steps.scale) && is_vector(steps.zero_point);
  }

  // The axis of the weights that has the output's channels, and the one that is summed over.
  struct WeightAxes {
    int channel;
    int depth;
  };
  static WeightAxes AxesOfWeights(const Match& match, int rank) {
    const AttributeView attributes = match.principal->attributes.view();
    if (match.op->name == "Conv" || attributes.Int("transB") != 0) return {0, 1};
    if (match.op->name == "ConvTranspose") return {attributes.Int("group") == 1 ? 1 : kNone, 0};
    return rank >= 2 ? WeightAxes{rank - 1, rank - 2} : WeightAxes{kNone, 0};
  }

  bool MatchProduct(Match& match) const {
    const Node& node = *match.principal;
    const AttributeView attributes = node.attributes.view();
    const Port x = Dequantized(node.inputs[0]);
    const Port weights = Dequantized(node.inputs[1]);
    if (!AreWeights(match, weights) || attributes.Float("alpha", 1) != 1 ||
        (node.input(kBiasInput) != kNone && attributes.Float("beta", 1) != 1)) {
      return false;
    }
    ListPorts(match);
    TakeInput(match, 1, weights);
    if (!edges_.IsActivation(x.quantization)) return bool{edges_.constant(weights.value)};
    TakeInput(match, 0, x);
    TakeOutput(match, 0);
    const ValueId bias = node.input(kBiasInput);
    if (bias == kNone) return true;
    const Port stored = Dequantized(bias);
    if (stored.quantization && edges_.constant(stored.value)) {
      if (const Port sums = BiasInSums(match, stored); sums.quantization)
        TakeInput(match, kBiasInput, sums);
    } else if (const Port sums = BiasInSums(match, {bias}); sums.quantization) {
      match.inputs[kBiasInput] = sums;
    }
    return true;
  }

  // A constant bias as i32 numbers that are added to the sums. Empty if it cannot be that.
  Port BiasInSums(const Match& match, const Port& bias, bool is_in_sums = false) const {
    const Port& weights = match.inputs[1];
    const TypeSpec& type = graph_.type(weights.value);
    if (!edges_.constant(bias.value) || !type.has_shape() || type.rank() < 2) return {};
    const int64_t channels = match.op->name == "ConvTranspose"
                                 ? type.dims()[1] * match.principal->attributes.view().Int("group")
                                 : type.dims()[AxesOfWeights(match, type.rank()).channel];
    const std::optional<IntegerBias> found =
        ToIntegerBias(edges_, {.bias = bias.value,
                               .stored = bias.quantization,
                               .is_in_sums = is_in_sums,
                               .x = match.inputs[0].quantization,
                               .weights = weights.quantization,
                               .y = match.outputs[0].quantization,
                               .channels = channels});
    if (!found) return {};
    const ValueId id = graph_.AddConstant(found->integers, graph_.values[bias.value].name);
    return {id, edges_.Read(id, graph_.AddConstant(found->scales), kNone)};
  }

  // Sets the op, and the first two inputs from the principal's at these places.
  bool ReadFactors(Match& match, size_t weights, ValueId x_scale, ValueId x_zero_point,
                   ValueId w_scale, ValueId w_zero_point) const {
    const Node& node = *match.principal;
    match.op = FindStandardOp(node.op->name.find("Conv") != std::string::npos ? "Conv" : "MatMul");
    const ValueId w = node.inputs[weights];
    const int axis = AxesOfWeights(match, graph_.type(w).rank()).channel;
    match.inputs = {{node.inputs[0], edges_.Read(node.inputs[0], x_scale, x_zero_point)},
                    {w, edges_.Read(w, w_scale, w_zero_point, axis)}};
    return edges_.IsActivation(match.inputs[0].quantization) && AreWeights(match, match.inputs[1]);
  }

  bool MatchQLinear(Match& match) const {
    const Node& node = *match.principal;
    if (!node.op->plugin.empty() ||
        !ReadFactors(match, 3, node.input(1), node.input(2), node.input(4), node.input(5))) {
      return false;
    }
    match.outputs = {{node.output(), edges_.Read(node.output(), node.input(6), node.input(7))}};
    if (!edges_.IsActivation(match.outputs[0].quantization)) return false;
    return node.input(8) == kNone ||
           match.inputs.emplace_back(BiasInSums(match, {node.input(8)}, true)).quantization;
  }

  // A constant with one element, or one for each channel of the product `y`, as a vector.
  ValueId AsChannels(ValueId id, const Match& match, ValueId y) const {
    const Tensor constant = edges_.constant(id);
    const TypeSpec& type = graph_.type(y);
    if (!constant || std::ssize(constant.dims()) > type.rank()) return kNone;
    const int64_t count = constant.count();
    const bool is_conv = match.principal->op->name == "ConvInteger";
    const int from_end = is_conv ? type.rank() - 1 : 1;
    if (count != 1 &&
        (std::ssize(constant.dims()) < from_end || *(constant.dims().end() - from_end) != count ||
         *(type.dims().end() - from_end) != count)) {
      return kNone;
    }
    return graph_.AddConstant(constant.Reshaped(Dims{count}), graph_.values[id].name);
  }

  bool MatchIntegerProduct(Match& match) const {
    const Node& node = *match.principal;
    ValueId y = node.output();
    // Takes the sole reader of `y` if it has this op, and gives its other input.
    const auto follow = [&](std::string_view op) -> std::optional<ValueId> {
      const Node* next = edges_.SoleReader(y);
      if (next == nullptr || next->op->name != op || next->output() == kNone) return {};
      const ValueId other = next->input(next->inputs[0] == y ? 1 : 0);
      y = match.owned.emplace_back(next)->output();
      return other;
    };
    const std::optional<ValueId> bias = follow("Add");
    const std::optional<ValueId> scales = follow("Cast") ? follow("Mul") : std::nullopt;
    if (!scales || graph_.type(y).dtype() != TN_F32 || graph_.type(node.inputs[1]).rank() < 2)
      return false;
    match.place = match.owned.back();
    match.outputs = {{y}};

    // The model may multiply the input's scale by the weights'.
    ValueId x_scale = kNone;
    ValueId w_scale = *scales;
    if (const Node* product = edges_.Producer(*scales); product && product->op->name == "Mul") {
      const size_t fixed = edges_.constant(product->inputs[1]) ? 1 : 0;
      w_scale = product->inputs[fixed];
      x_scale = product->inputs[1 - fixed];
      if (graph_.type(x_scale).rank() != 0) return false;
      match.shared.push_back(product);
    }
    w_scale = AsChannels(w_scale, match, node.output());
    if (w_scale == kNone) return false;
    if (x_scale == kNone) x_scale = graph_.AddConstant(Tensor::Scalar(TN_F32, 1));
    if (!ReadFactors(match, 1, x_scale, node.input(2), w_scale, node.input(3))) return false;
    TakeOutput(match, 0);
    if (!bias) return true;
    const ValueId sums = match.op->name == "Conv" ? AsChannels(*bias, match, node.output()) : kNone;
    return sums != kNone && match.inputs.emplace_back(BiasInSums(match, {sums}, true)).quantization;
  }

 public:
  // Whether the op could run on the integers themselves.
  bool KeepsQuantization(const Match& match) const {
    const Quantization& x = match.inputs[0].quantization;
    return OnlyMovesData(*match.op) && edges_.IsActivation(x) &&
           std::ranges::all_of(match.outputs, [&](const Port& y) {
             const Quantization& steps = y.quantization;
             return y.value == kNone || (steps && edges_.AreEqual(x, steps) && x.min == steps.min &&
                                         x.max == steps.max);
           });
  }

 private:
  const Edges& edges_;
  Graph& graph_;
};

// A constant of this shape, from one that has as many elements or just one.
ValueId Spread(Graph& graph, ValueId id, DimSpan dims) {
  const Tensor constant = id != kNone ? graph.values[id].constant : Tensor();
  if (!constant || std::ranges::equal(constant.dims(), dims)) return id;
  Tensor spread = Tensor::Create(constant.dtype(), dims).value();
  for (int64_t i = 0; i < spread.count(); ++i) {
    StoreBits(constant.dtype(), spread.mutable_data(), i,
              LoadBits(constant.dtype(), constant.data(), i % constant.count()));
  }
  return graph.AddConstant(std::move(spread), graph.values[id].name);
}

// Gives the scale and the zero point the shape that tn_quantization promises.
Quantization InOneShape(Graph& graph, const Port& port) {
  Quantization steps = port.quantization;
  if (!steps || steps.block_size > 0) return steps;
  const Dims dims = steps.axis == kNone ? Dims() : Dims{graph.type(port.value).dims()[steps.axis]};
  for (ValueId* id : {&steps.scale, &steps.zero_point}) *id = Spread(graph, *id, dims);
  return steps;
}

std::vector<Node> CopyMembers(const Edges& edges, const Match& match) {
  std::vector<Node> members;
  std::map<ValueId, ValueId> copies;
  for (const Node* node : match.shared) {
    const auto [copy, is_new] = copies.try_emplace(node->output(), node->output());
    if (!is_new) continue;
    if (edges.SoleReader(node->output()) == nullptr)
      copy->second = edges.AddLike(node->output(), TN_F32);
    members.emplace_back(*node).outputs[0] = copy->second;
  }
  for (const Node* node : match.owned) {
    for (ValueId& id : members.emplace_back(*node).inputs) {
      if (copies.contains(id)) id = copies[id];
    }
  }
  return members;
}

Node MakeNode(const Edges& edges, const Match& match, bool on_integers) {
  Graph& graph = edges.graph();
  Node node{.op = match.op, .name = match.principal->name, .origin = match.principal->origin};
  if (!IsQuantize(*match.principal)) node.attributes = match.principal->attributes;
  node.may_round_input = match.principal->may_round_input;
  auto group = std::make_shared<QuantizedGroup>(CopyMembers(edges, match), node);
  const auto add = [&](const Port& port, ValueIds& own, ValueIds& real,
                       std::vector<Quantization>& list) {
    own.push_back(port.value);
    real.push_back(port.quantization ? edges.AddLike(port.value, TN_F32) : port.value);
    if (!on_integers) list.push_back(InOneShape(graph, port));
  };
  for (const Port& port : match.inputs) add(port, node.inputs, group->real.inputs, group->inputs);
  for (const Port& port : match.outputs)
    add(port, node.outputs, group->real.outputs, group->outputs);
  if (!on_integers) node.op = QuantizedOpOf(*match.op);
  if (!node.op->Is(kAlias)) node.quantized = std::move(group);
  return node;
}

bool SpellsQuantization(const Node& node) {
  const std::string& name = node.op->name;
  return IsDequantize(node) || name.starts_with("QLinear") || name.ends_with("Integer");
}

}  // namespace

void FormQuantizedNodes(Graph& graph, std::vector<TypeSpec>& largest) {
  if (std::ranges::none_of(graph.nodes, SpellsQuantization)) return;
  CarryQuantization(graph, largest);
  const Edges edges(graph, largest);
  const Matcher matcher(edges);
  // The host computes shape arithmetic itself, so that is as good as taken.
  const std::vector<bool> is_shape_node = ShapeArithmetic(graph).Find(graph.nodes);
  std::vector<bool> taken(graph.nodes.size());
  std::vector<bool> copied(graph.nodes.size());
  std::map<NodeId, Node> formed;
  for (const Node& node : graph.nodes) {
    const std::optional<Match> match = matcher.Find(node);
    if (!match || std::ranges::any_of(match->owned, [&](const Node* member) {
          return taken[edges.IdOf(*member)] || is_shape_node[edges.IdOf(*member)];
        })) {
      continue;
    }
    for (const Node* member : match->owned) taken[edges.IdOf(*member)] = true;
    for (const Node* member : match->shared) copied[edges.IdOf(*member)] = true;
    const bool on_integers = matcher.KeepsQuantization(*match) &&
                             Contains(MainDTypes(*match->op), match->inputs[0].quantization.dtype);
    formed[edges.IdOf(*match->place)] = MakeNode(edges, *match, on_integers);
  }

  std::vector<Node> nodes;
  std::vector<bool> may_be_unread;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (taken[id] && !formed.contains(id)) continue;
    nodes.push_back(std::move(taken[id] ? formed[id] : graph.nodes[id]));
    may_be_unread.push_back(copied[id]);
  }
  graph.nodes = std::move(nodes);
  RemoveUnreadNodes(graph, may_be_unread);
}

}  // namespace tenon::core
