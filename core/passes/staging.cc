#include "core/passes/staging.h"

#include <algorithm>
#include <unordered_set>

namespace tenon::core {
namespace {

// Twice the largest rank: the size of Pad's `pads`.
constexpr int64_t kSmall = 64;

bool IsSmall(const TypeSpec& type) { return type.has_shape() && type.count() <= kSmall; }

// A shape whose length is not known yet.
bool MayBeAShape(const TypeSpec& type) {
  return type.is_tensor() && !type.has_shape() && type.rank() <= 1 &&
         Contains(DTypes(TN_I64, TN_I32, TN_BOOL), type.dtype());
}

template <typename Test>
bool AnyOf(const ValueIds& ids, const Test& test) {
  return std::ranges::any_of(ids, [&](ValueId id) { return id != kNone && test(id); });
}

class Leveller {
 public:
  Leveller(const Graph& graph, const std::vector<bool>& is_shape_node, std::span<const int> groups)
      : graph_(graph),
        is_shape_node_(is_shape_node),
        groups_(groups),
        values_(graph.values.size()),
        levels_(graph.nodes.size()),
        group_levels_(graph.nodes.size()) {
    for (const ValueId id : graph.inputs) {
      for (const int64_t dim : graph.type(id).dims()) {
        if (IsSymbol(dim)) input_symbols_.insert(dim);
      }
    }
  }

  // Whether every group kept its level.
  bool Sweep() {
    bool settled = true;
    std::vector<bool> begun(group_levels_.size());
    for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
      const bool varies = Varies(id);
      int level = Earliest(id, varies);
      if (const int group = groups_[id]; group != kNone) {
        settled &= !begun[group] || level <= group_levels_[group];
        begun[group] = true;
        level = group_levels_[group] = std::max(level, group_levels_[group]);
      }
      levels_[id] = level;
      for (const ValueId output : graph_.nodes[id].outputs) {
        if (output == kNone) continue;
        const bool unsteady = varies || level % 2 == 1;
        values_[output] = {level, groups_[id], !is_shape_node_[id],
                           unsteady && (is_shape_node_[id] || !IsSteady(graph_.type(output))),
                           varies && level % 2 == 0};
      }
    }
    return settled;
  }

  std::vector<int> TakeLevels() { return std::move(levels_); }

 private:
  struct Facts {
    int level = 0;
    int group = kNone;
    bool computed = false;  // In a run, rather than given or planned.
    bool varies = false;    // Its shape, or its plan-time data, depends on computed data.
    bool producer_varies = false;
  };

  bool IsSteady(const TypeSpec& type) const {
    return type.has_rank() && std::ranges::all_of(type.dims(), [&](int64_t dim) {
             return IsKnown(dim) || input_symbols_.contains(dim);
           });
  }

  bool IsFetched(const Node& node, size_t input) const {
    return node.inputs[input] != kNone && node.op->IsPlanTime(input) &&
           values_[node.inputs[input]].computed;
  }

  bool Varies(NodeId id) const {
    const Node& node = graph_.nodes[id];
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (IsFetched(node, i)) return true;
    }
    return AnyOf(node.inputs, [&](ValueId input) { return values_[input].varies; });
  }

  int Earliest(NodeId id, bool varies) const {
    const Node& node = graph_.nodes[id];
    int level = 0;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == kNone) continue;
      const Facts& input = values_[node.inputs[i]];
      const bool together = groups_[id] != kNone && groups_[id] == input.group;
      const bool steadies = input.producer_varies && !varies && !is_shape_node_[id] && !together;
      level = std::max(level, input.level + (IsFetched(node, i) || steadies ? 1 : 0));
    }
    const int parity = !is_shape_node_[id] && IsDynamic(graph_, node) ? 1 : 0;
    return level % 2 == parity ? level : level + 1;
  }

  const Graph& graph_;
  const std::vector<bool>& is_shape_node_;
  std::span<const int> groups_;
  std::unordered_set<int64_t> input_symbols_;
  std::vector<Facts> values_;
  std::vector<int> levels_;
  std::vector<int> group_levels_;
};

}  // namespace

ShapeArithmetic::ShapeArithmetic(const Graph& graph)
    : graph_(graph), sources_(graph.values.size(), kDevice) {
  for (const ValueId id : graph.inputs) {
    if (IsSmall(graph.type(id))) sources_[id] = kSmallInputs;
  }
}

ShapeArithmetic::Source ShapeArithmetic::SourceOf(ValueId id) const {
  return id == kNone || graph_.values[id].constant ? kConstant : sources_[id];
}

std::vector<bool> ShapeArithmetic::Find(std::span<const Node> nodes, std::span<const int> groups) {
  sources_.resize(graph_.values.size(), kDevice);
  produced_.resize(graph_.values.size());
  std::vector<Source> found(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Node& node = nodes[i];
    Source source = kConstant;
    for (const ValueId id : node.inputs) source = std::max(source, SourceOf(id));
    if (node.op->Is(kShapeOnly)) {
      source = kShapes;
    } else if (IsDynamic(graph_, node) || node.quantized != nullptr ||
               (!groups.empty() && groups[i] != kNone) || AnyOf(node.outputs, [&](ValueId id) {
                 return !IsSmall(graph_.type(id)) && !MayBeAShape(graph_.type(id));
               })) {
      source = kDevice;
    } else if (AnyOf(node.outputs, [&](ValueId id) { return !IsSmall(graph_.type(id)); })) {
      source =
          std::max(source, kSmallInputs);  // It may be large, so only where it decides a shape.
    }
    found[i] = source;
    for (const ValueId id : node.outputs) {
      if (id != kNone) sources_[id] = source;
    }
  }

  std::vector<bool> is_shape_node(nodes.size());
  std::unordered_set<ValueId> needed;
  for (size_t i = nodes.size(); i-- > 0;) {
    const Node& node = nodes[i];
    is_shape_node[i] = found[i] == kShapes ||
                       (found[i] != kDevice &&
                        AnyOf(node.outputs, [&](ValueId id) { return needed.contains(id); }));
    for (size_t input = 0; input < node.inputs.size() && !node.op->Is(kShapeOnly); ++input) {
      if (is_shape_node[i] || node.op->IsPlanTime(input)) needed.insert(node.inputs[input]);
    }
    for (const ValueId id : node.outputs) {
      if (id != kNone) produced_[id] = is_shape_node[i];
    }
  }
  return is_shape_node;
}

bool IsDynamic(const Graph& graph, const Node& node) {
  const auto is_container = [&](ValueId id) { return !graph.type(id).is_tensor(); };
  return node.op->Is(kDataDependent | kControlFlow) || AnyOf(node.inputs, is_container) ||
         AnyOf(node.outputs, is_container);
}

StatusOr<std::vector<int>> AssignLevels(const Graph& graph, const std::vector<bool>& is_shape_node,
                                        std::span<const int> groups) {
  // A group is formed within one level, so more than one sweep is needed only where a later
  // decomposition moved a part of it.
  constexpr int kMaxSweeps = 16;
  Leveller leveller(graph, is_shape_node, groups);
  for (int sweep = 0; sweep < kMaxSweeps; ++sweep) {
    if (leveller.Sweep()) return leveller.TakeLevels();
  }
  return Unsupported(
      "a fused group needs a shape that depends on its own results; compile with fuse=false");
}

}  // namespace tenon::core
