// The graph: typed values, and nodes in an order in which they can run. The ONNX importer and the
// tracing API build one, core/passes simplifies it, and core/runtime compiles it.
#ifndef TENON_CORE_GRAPH_GRAPH_H_
#define TENON_CORE_GRAPH_GRAPH_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "core/types/tensor.h"
#include "core/types/type_spec.h"
#include "tenon/attributes.hpp"

namespace tenon::core {

struct Graph;
struct OpDef;           // core/ops/op_def.h
struct QuantizedGroup;  // quantized_group.h

using ValueId = int32_t;  // An index into Graph::values.
using NodeId = int32_t;   // An index into Graph::nodes.
using ValueIds = absl::InlinedVector<ValueId, 4>;
inline constexpr int32_t kNone = -1;

// What a file says about one of its parts, for people and tools. It has no effect on a run.
struct Notes {
  std::string doc;
  std::vector<std::pair<std::string, std::string>> metadata;
  std::vector<std::pair<std::string, std::string>> attribute_docs;  // Of a node, by name.
  // Of a value: what it stands for, such as IMAGE, and then what each of its axes does.
  std::vector<std::string> denotations;

  bool operator==(const Notes&) const = default;
};

// What a file says about the model as a whole.
struct ModelInfo {
  std::string producer;
  std::string producer_version;
  std::string domain;
  int64_t version = 0;
  Notes notes;
  std::string path;  // The file's real path. Empty for a model that was in memory.
};

struct Value {
  std::string name;  // May be empty or repeated: only a graph's inputs and outputs need one.
  TypeSpec type;
  Tensor constant;  // Set for a constant, which no node produces. There is no Constant node.
  // The constant is the default of the model's input of this name. In a body too.
  bool is_default = false;
  std::shared_ptr<const Notes> notes = {};  // Null for none, here and below.
};

// An input that the caller need not bind. See defaults.h.
struct Default {
  Value input;  // With the type that a replacement must have.
  Value initializer;
};

struct Node {
  const OpDef* op = nullptr;  // Owned by the OpRegistry, which outlives the graph.
  std::string name;
  ValueIds inputs;  // kNone where an optional one is left out.
  ValueIds outputs;
  Attributes attributes;  // With the defaults filled in.
  // If: then and else. Loop, Scan and SequenceMap: the body. A body is closed: what it reads from
  // outside, but for constants, comes as the node's last `num_captures` inputs, which are also the
  // last inputs of every body. Before those, node and body have ONNX's inputs and outputs.
  std::vector<std::shared_ptr<const Graph>> bodies;
  int32_t num_captures = 0;
  // Lets placement recognise a node, and the parts it was decomposed into, across rewrites.
  int32_t origin = kNone;
  // The version of `op` at which the node's device claimed it. Null stands for `op`, the newest.
  const OpDef* shown_as = nullptr;
  std::shared_ptr<const Notes> notes = {};
  // Set if it stands for a group of a quantised model's nodes.
  std::shared_ptr<const QuantizedGroup> quantized = {};
  bool may_round_input = false;  // Of a product. See TN_NODE_MAY_ROUND_INPUT.

  ValueId input(size_t i) const { return i < inputs.size() ? inputs[i] : kNone; }
  ValueId output(size_t i = 0) const { return i < outputs.size() ? outputs[i] : kNone; }
};

struct Output {
  std::string name;
  ValueId value = kNone;  // Any value: an input, a constant, or one that is another output too.
  std::shared_ptr<const Notes> notes = {};
};

// Copies share constants and bodies. Values that nothing uses may be left in `values`.
struct Graph {
  std::string name;
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<ValueId> inputs;
  std::vector<Output> outputs;
  // i64[2], a key and a counter, which the executor supplies anew each time the graph runs. Like an
  // input, but not among `inputs`. Only decomposing ONNX's random ops makes it.
  ValueId random_state = kNone;
  // An input and an output, by their places, of which a run may write the second over the first.
  std::vector<std::pair<size_t, size_t>> in_place;
  std::vector<Default> defaults;  // These are not among `inputs`.
  std::shared_ptr<const Notes> notes;
  std::shared_ptr<const ModelInfo> model;  // Null unless the graph was loaded.

  ValueId AddValue(std::string value_name, TypeSpec type = {});
  ValueId AddInput(std::string input_name, TypeSpec type);
  ValueId AddConstant(Tensor tensor, std::string constant_name = "");
  const TypeSpec& type(ValueId id) const { return values[id].type; }
  // The value's type, with the names that the graph's inputs give to its symbols.
  TypeSpec NamedType(ValueId id) const;
};

// For each value, the node that produces it, or kNone.
std::vector<NodeId> FindProducers(const Graph& graph);

// A body whose own inputs are complete, with its value for each of the outer graph's that it reads.
struct OpenBody {
  Graph graph;
  std::map<ValueId, ValueId> captured;
};

// Gives a node of `graph` its bodies, each with an input for every value that any of them captured.
// Constants are left out, since a body has its own copy of those.
void CloseBodies(const Graph& graph, std::vector<OpenBody> bodies, Node& node);

// Removes the nodes that no output depends on, and lets go of the constants that are then unused.
// Values keep their numbers.
void RemoveDeadNodes(Graph& graph);
// Removes those of the chosen nodes, by place, whose outputs nothing reads. Keeps all constants.
void RemoveUnreadNodes(Graph& graph, const std::vector<bool>& chosen);

// The part of `graph` that computes `outputs` from `inputs`, constants, and those of the graph's
// own inputs that it needs, which come last. The part's inputs and outputs get distinct names.
// It is no longer the model, and has none of that one's metadata.
Graph Extract(const Graph& graph, std::span<const ValueId> inputs,
              std::span<const ValueId> outputs);

}  // namespace tenon::core

#endif  // TENON_CORE_GRAPH_GRAPH_H_
