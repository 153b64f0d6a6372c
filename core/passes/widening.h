// Restates nodes on f16 and bf16 as nodes on f32, for a device that is fast only at those.
// Placement (core/runtime/placement) chooses the nodes.
//
// A result goes on to the next widened node as f32, so that it is rounded only where a run of them
// ends, and a device's rewrite finds the patterns that it would in an f32 model.
#ifndef TENON_CORE_PASSES_WIDENING_H_
#define TENON_CORE_PASSES_WIDENING_H_

#include <map>
#include <vector>

#include "core/ops/registry.h"
#include "core/passes/folding.h"

namespace tenon::core {

// Whether the node reads 16-bit floats, and means the same if they are made f32 first.
bool CanWiden(const Graph& graph, const Node& node);

// For the nodes of one graph, in their order.
class Widener {
 public:
  // Without a `folder`, constants are cast in every run.
  Widener(Graph& graph, const OpRegistry& ops, Folder* folder)
      : graph_(graph), ops_(ops), folder_(folder) {}

  // Whether the node only moves or measures the results of widened nodes.
  bool OnlyMovesResults(const Node& node) const;

  // For a node of either kind: casts of its inputs, the node on f32, and casts to its own outputs.
  // They are not added to the graph, and later nodes know of them only after Keep.
  StatusOr<std::vector<Node>> Widen(const Node& node);
  void Keep() { wide_.merge(pending_); }

  // Whether a node of Widen's is a cast to an output, which nothing may turn out to read.
  bool IsCastBack(const Node& node) const;

 private:
  struct WideValue {
    ValueId id;
    bool is_result;  // Of a widened node, and not of a cast.
  };

  bool IsResult(ValueId half) const;
  ValueId AddWideValue(ValueId half, bool is_result);
  Node MakeCast(const Node& whole, ValueId from, ValueId to) const;

  Graph& graph_;
  const OpRegistry& ops_;
  Folder* folder_;
  std::map<ValueId, WideValue> wide_;  // By the value on 16 bits.
  std::map<ValueId, WideValue> pending_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_PASSES_WIDENING_H_
