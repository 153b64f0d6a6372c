#include "core/passes/optimize.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "core/ops/build.h"
#include "core/ops/infer.h"
#include "core/passes/quantized/weights.h"
#include "core/passes/scales.h"
#include "core/system/stop.h"

namespace tenon::core {
namespace {

template <typename Pass>
Status ForEachBody(Node& node, const Pass& pass) {
  for (std::shared_ptr<const Graph>& shared : node.bodies) {
    auto body = std::make_shared<Graph>(*shared);
    TN_RETURN_IF_ERROR(pass(*body));
    shared = std::move(body);
  }
  return Ok();
}

Status AppendStateless(Graph& graph, Node node, const OpRegistry& registry) {
  if (!node.op->Is(kStateful)) {
    graph.nodes.push_back(std::move(node));
    return Ok();
  }
  const size_t first = graph.nodes.size();
  const Status status = Decompose(graph, node, registry);
  if (!status.ok()) return Within(status, Describe(graph, node));
  std::vector<Node> parts(graph.nodes.begin() + first, graph.nodes.end());
  graph.nodes.resize(first);
  for (Node& part : parts) TN_RETURN_IF_ERROR(AppendStateless(graph, std::move(part), registry));
  return Ok();
}

Status NumberAndLower(Graph& graph, const OpRegistry& registry, int32_t& next_origin) {
  for (Node& node : std::exchange(graph.nodes, {})) {
    TN_RETURN_IF_ERROR(CheckStop());
    node.origin = next_origin++;
    TN_RETURN_IF_ERROR(ForEachBody(
        node, [&](Graph& body) { return NumberAndLower(body, registry, next_origin); }));
    TN_RETURN_IF_ERROR(AppendStateless(graph, std::move(node), registry));
  }
  return Ok();
}

// Replaces the ops of op libraries with their parts, which the passes and the devices then see as
// if the file had held them. A node that cannot be decomposed yet, say for an unknown rank, stays:
// a later run may know more, and otherwise placement gives the reason.
class LibraryLowering {
 public:
  LibraryLowering(const OpRegistry& registry, const IsClaimed& is_claimed, int32_t num_origins)
      : registry_(registry), is_claimed_(is_claimed), num_origins_(num_origins) {}

  Status Run(Graph& graph) {
    if (!HasWork(graph)) return Ok();
    TN_RETURN_IF_ERROR(Lower(graph));
    return InferTypes(graph, /*number_unknowns=*/true);
  }

 private:
  bool Applies(const OpDef& op) const {
    return op.Is(kFromLibrary) && op.decompose && !(is_claimed_ && is_claimed_(op));
  }

  bool HasWork(const Graph& graph) const {
    return std::ranges::any_of(graph.nodes, [&](const Node& node) {
      return Applies(*node.op) ||
             std::ranges::any_of(node.bodies, [&](const auto& body) { return HasWork(*body); });
    });
  }

  Status Lower(Graph& graph) {
    for (Node& node : std::exchange(graph.nodes, {})) {
      TN_RETURN_IF_ERROR(CheckStop());
      int64_t origin = node.origin;
      TN_RETURN_IF_ERROR(Append(graph, std::move(node), origin));
    }
    return Ok();
  }

  // A decomposition can take packed weights as they lie only if it sees that they are constant.
  static bool FoldAliasOfConstant(Graph& graph, const Node& node) {
    if (!node.op->Is(kAlias) || node.output() == kNone) return false;
    const Tensor& constant = graph.values[node.inputs[0]].constant;
    Value& result = graph.values[node.output()];
    if (!constant || !result.type.has_shape()) return false;
    result.constant = constant.Reshaped(result.type.dims());
    return true;
  }

  // Placement keeps its refusals by origin, so each part gets its own. Those of one node differ by
  // multiples of the number of nodes, from which OriginOwners can tell where they came from.
  Status Append(Graph& graph, Node node, int64_t& origin) {
    if (FoldAliasOfConstant(graph, node)) return Ok();
    const size_t first = graph.nodes.size();
    if (!Applies(*node.op) || !Decompose(graph, node, registry_).ok()) {
      if (origin <= std::numeric_limits<int32_t>::max()) node.origin = static_cast<int32_t>(origin);
      origin += num_origins_;
      TN_RETURN_IF_ERROR(ForEachBody(node, [&](Graph& body) { return Lower(body); }));
      graph.nodes.push_back(std::move(node));
      return Ok();
    }
    std::vector<Node> parts(graph.nodes.begin() + first, graph.nodes.end());
    graph.nodes.resize(first);
    for (Node& part : parts) TN_RETURN_IF_ERROR(Append(graph, std::move(part), origin));
    return Ok();
  }

  const OpRegistry& registry_;
  const IsClaimed& is_claimed_;
  const int32_t num_origins_;
};

// Inference may find a node's outputs to be constant.
bool IsSpent(const Graph& graph, const Node& node) {
  return std::ranges::all_of(node.outputs,
                             [&](ValueId id) { return id == kNone || graph.values[id].constant; });
}

// The upgrade of an old Resize leaves one such, if it cannot know the scales.
bool KeepsEverySize(const Graph& graph, const Node& resize) {
  if (resize.input(2) == kNone ||
      resize.attributes.view().String("coordinate_transformation_mode") != "asymmetric") {
    return false;
  }
  const Tensor& scales = graph.values[resize.input(2)].constant;
  bool all_ones = scales && scales.count() > 0;
  for (int64_t i = 0; all_ones && i < scales.count(); ++i) all_ones = scales.DoubleAt(i) == 1;
  return all_ones;
}

// Exporters leave casts to the same dtype, which would hide patterns from devices. The 8-bit floats
// are left alone, since such a cast may saturate them.
bool IsIdentity(const Graph& graph, const Node& node) {
  if (node.op->name == "Resize") return KeepsEverySize(graph, node);
  if (node.op->name != "Cast") return node.op->name == "Identity";
  const DType dtype = graph.type(node.inputs[0]).dtype();
  return Contains(kNumbers | DTypes(TN_BOOL), dtype) && node.attributes.view().Int("to") == dtype;
}

Status DropSpentNodes(Graph& graph) {
  std::erase_if(graph.nodes, [&](const Node& node) { return IsSpent(graph, node); });
  for (Node& node : graph.nodes) TN_RETURN_IF_ERROR(ForEachBody(node, DropSpentNodes));
  return Ok();
}

template <typename T>
void AppendBytes(std::string& key, const T* items, size_t count) {
  key.append(reinterpret_cast<const char*>(&count), sizeof count);
  key.append(reinterpret_cast<const char*>(items), count * sizeof(T));
}

void AppendTensor(std::string& key, const Tensor& tensor) {
  key += Cat(tensor.dtype());
  AppendBytes(key, tensor.dims().data(), tensor.dims().size());
  if (tensor.dtype() != TN_STRING)
    AppendBytes(key, static_cast<const char*>(tensor.data()), tensor.bytes());
  for (const tn_string& text : tensor.strings()) AppendBytes(key, text.data, text.length);
}

// One sweep over a graph.
class Simplifier {
 public:
  Simplifier(Graph& graph, Folder& folder)
      : graph_(graph), folder_(folder), weights_(graph, folder) {}

  // Whether it learned something that inference may make more of.
  bool Run() {
    for (Node& node : std::exchange(graph_.nodes, {})) Add(std::move(node));
    for (Output& output : graph_.outputs) output.value = Resolve(output.value);
    RemoveDeadNodes(graph_);
    return learned_;
  }

 private:
  void Add(Node node) {
    for (ValueId& id : node.inputs) id = Resolve(id);
    if (IsSpent(graph_, node)) return;
    if (IsIdentity(graph_, node)) {
      if (node.outputs[0] != kNone) same_[node.outputs[0]] = node.inputs[0];
      return;
    }
    DetachCastOfConstant(node);
    learned_ |= weights_.Prepare(node);
    if (weights_.Keep(node)) {
      if (!MergeWithEarlier(node)) graph_.nodes.push_back(std::move(node));
      return;
    }
    if (folder_.Fold(graph_, node) || InlineBranch(node)) {
      learned_ = true;
      return;
    }
    if (node.bodies.empty() && MergeWithEarlier(node)) return;
    ForEachBody(node, [&](Graph& body) {
      learned_ |= Simplifier(body, folder_).Run();
      return Ok();
    }).IgnoreError();
    graph_.nodes.push_back(std::move(node));
  }

  // CastLike reads only the dtype of its second input, so that need not keep it from being folded.
  // PyTorch's exporter writes every missing bias that way.
  void DetachCastOfConstant(Node& node) {
    if (node.op->name != "CastLike" || !graph_.values[node.inputs[0]].constant) return;
    if (const DType dtype = graph_.type(node.inputs[1]).dtype(); dtype != 0)
      node.inputs[1] = graph_.AddConstant(Tensor::Create(dtype, Dims{0}).value());
  }

  // Exporters give each node its own copy of a small constant, which would hide equal nodes.
  ValueId Resolve(ValueId id) {
    if (id == kNone) return kNone;
    if (const auto found = same_.find(id); found != same_.end()) return found->second;
    const Tensor& constant = graph_.values[id].constant;
    if (!constant || constant.bytes() > 64 || constant.dtype() == TN_STRING) return id;
    std::string key;
    AppendTensor(key, constant);
    return same_[id] = constants_.try_emplace(std::move(key), id).first->second;
  }

  bool MergeWithEarlier(const Node& node) {
    std::string key = node.op->name + (node.may_round_input ? "~" : "");
    AppendBytes(key, node.inputs.data(), node.inputs.size());
    for (const ValueId id : node.outputs) key += id == kNone ? '-' : '+';
    for (const tn_attribute* attribute : node.attributes.view())
      AppendTensor(key += Cat(attribute->name, "="), Tensor::Viewing(*attribute));
    const auto [earlier, is_new] = nodes_.try_emplace(std::move(key), node.outputs);
    for (size_t i = 0; !is_new && i < node.outputs.size(); ++i) {
      if (node.outputs[i] != kNone) same_[node.outputs[i]] = earlier->second[i];
    }
    return !is_new;
  }

  bool InlineBranch(const Node& node) {
    if (node.op->name != "If") return false;
    const Tensor& condition = graph_.values[node.inputs[0]].constant;
    if (!condition || condition.count() != 1) return false;
    const Graph& body = *node.bodies[condition.IntAt(0) != 0 ? 0 : 1];
    if (body.random_state != kNone) return false;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      // The If may wrap a branch's result in an optional.
      if (node.outputs[i] != kNone &&
          graph_.type(node.outputs[i]).kind() != body.type(body.outputs[i].value).kind())
        return false;
    }
    std::vector<ValueId> outer(body.values.size());
    std::iota(outer.begin(), outer.end(), graph_.values.size());
    graph_.values.insert(graph_.values.end(), body.values.begin(), body.values.end());
    for (size_t i = 0; i < body.inputs.size(); ++i) outer[body.inputs[i]] = node.inputs[i + 1];
    for (Node inner : body.nodes) {
      for (ValueIds* ids : {&inner.inputs, &inner.outputs}) {
        for (ValueId& id : *ids) id = id == kNone ? kNone : outer[id];
      }
      Add(std::move(inner));
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const ValueId result = Resolve(outer[body.outputs[i].value]);
      if (node.outputs[i] != kNone) same_[node.outputs[i]] = result;
    }
    return true;
  }

  Graph& graph_;
  Folder& folder_;
  QuantizedWeights weights_;
  bool learned_ = false;
  std::unordered_map<ValueId, ValueId> same_;
  std::unordered_map<std::string, ValueId> constants_;
  std::unordered_map<std::string, ValueIds> nodes_;
};

}  // namespace

OriginOwners::OriginOwners(const Graph& graph) {
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    owners_.push_back(id);
    for (const auto& body : graph.nodes[id].bodies)
      owners_.insert(owners_.end(), OriginOwners(*body).owners_.size(), id);
  }
}

Status Optimize(Graph& graph, const OpRegistry& registry, Folder* folder,
                const IsClaimed& is_claimed) {
  // Folding sharpens types, and sharper types let more be folded. Few graphs gain after a third
  // round, and what is left is worked out for each plan.
  constexpr int kMaxRounds = 4;
  int32_t next_origin = 0;
  TN_RETURN_IF_ERROR(InferTypes(graph, /*number_unknowns=*/true));
  TN_RETURN_IF_ERROR(NumberAndLower(graph, registry, next_origin));
  LibraryLowering lowering(registry, is_claimed, next_origin);
  TN_RETURN_IF_ERROR(lowering.Run(graph));
  TN_RETURN_IF_ERROR(CheckScales(graph));
  for (int round = 0; folder != nullptr && round < kMaxRounds; ++round) {
    if (!Simplifier(graph, *folder).Run()) break;
    TN_RETURN_IF_ERROR(CheckStop());
    TN_RETURN_IF_ERROR(InferTypes(graph, /*number_unknowns=*/true));
    TN_RETURN_IF_ERROR(lowering.Run(graph));
    TN_RETURN_IF_ERROR(CheckScales(graph));
  }
  return DropSpentNodes(graph);
}

}  // namespace tenon::core
