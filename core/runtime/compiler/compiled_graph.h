// The compiler's driver, and its result: a graph that has been optimised, placed and scheduled.
//
// If a kernel declines a node after it was placed, the graph is placed again without that choice.
// Executors (core/runtime/execution) share one CompiledGraph, and keep their own memory.
#ifndef TENON_CORE_RUNTIME_COMPILER_COMPILED_GRAPH_H_
#define TENON_CORE_RUNTIME_COMPILER_COMPILED_GRAPH_H_

#include <functional>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "core/runtime/compiler/state_layout.h"
#include "core/runtime/interface/program.h"
#include "core/runtime/planning/plan.h"

namespace tenon::core {

// One placement of the program's graph. There are several only if kernels declined some shapes.
struct Variant {
  Fallbacks fallbacks;
  std::unique_ptr<Schedule> schedule;
  mutable PlanCache plans;
  // The first stage's plan for the shapes that are declared, or for the largest. May be null.
  std::shared_ptr<const Plan> first_plan;
  bool is_bounded = false;  // It is for the largest.
};

// Sees each placement that a compile tries.
using PlacementWatcher =
    std::function<void(const Target&, const PlacementTree&, const UnplacedNodes&)>;

// Thread-safe.
class CompiledGraph {
 public:
  static StatusOr<std::shared_ptr<CompiledGraph>> Compile(
      Graph graph, std::shared_ptr<Catalog> catalog, const CompileOptions& options,
      const PlacementWatcher& watcher = nullptr);

  CompiledGraph() = default;
  CompiledGraph(const CompiledGraph&) = delete;
  CompiledGraph& operator=(const CompiledGraph&) = delete;
  // Only now is it known which options its plugins never read.
  ~CompiledGraph();

  Target& target() const { return *target_; }
  // Optimised, but not placed.
  const Graph& graph() const { return graph_; }
  const Signature& signature() const { return signature_; }
  const StateLayout& state() const { return state_; }
  // The program whose last inputs are the defaults at these places, which ascend. It is compiled
  // when first asked for, and shares this one's devices, budget, counters and packed weights.
  StatusOr<std::shared_ptr<CompiledGraph>> Replacing(const std::vector<uint32_t>& chosen);

  const std::shared_ptr<const Variant>& first() const { return first_; }
  // The variant that last ran inputs of these shapes, or the first.
  StatusOr<std::shared_ptr<const Variant>> VariantFor(const ShapeKey& inputs) const;
  // One that heeds these fallbacks, from now on also the one for these inputs.
  StatusOr<std::shared_ptr<const Variant>> Refine(Fallbacks fallbacks, const ShapeKey& inputs);
  // Those of every variant that is kept.
  Fallbacks AllFallbacks() const;

 private:
  Status ReadSignature(const CompileOptions& options);
  Status ReadLastSteps(const CompileOptions& options);
  Status InferLargest();
  Status OptimizeGraph();
  Status OptimizeAndPlace(const PlacementWatcher& watcher = nullptr);
  // Places the graph again for as long as kernels decline.
  StatusOr<std::shared_ptr<const Variant>> Build(Fallbacks fallbacks, bool plan_ahead,
                                                 const PlacementWatcher& watcher = nullptr);
  Status PlanAhead(Variant& variant) const;

  std::shared_ptr<Target> target_;
  Graph graph_;
  Signature signature_;
  StateLayout state_;
  std::vector<std::pair<size_t, int>> last_steps_;  // Outputs, each with the axis that is cut.
  Graph source_;                   // The graph before it was optimised, if it has defaults.
  std::vector<TypeSpec> largest_;  // By value, if any largest shape was stated.
  std::shared_ptr<const Variant> first_;
  // The latest first. Guarded by Target::compiling.
  std::list<std::pair<ShapeKey, std::shared_ptr<const Variant>>> refined_;
  // Likewise, by the defaults that they replace.
  std::list<std::pair<std::vector<uint32_t>, std::shared_ptr<CompiledGraph>>> replacing_;
  bool replaces_defaults_ = false;  // It is in another program's `replacing_`.
};

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_COMPILER_COMPILED_GRAPH_H_
