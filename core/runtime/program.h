// A graph, compiled for devices.
#ifndef TENON_CORE_RUNTIME_PROGRAM_H_
#define TENON_CORE_RUNTIME_PROGRAM_H_

#include <list>
#include <memory>
#include <string>
#include <vector>

#include "core/base/stop.h"
#include "core/runtime/plan.h"

namespace tenon::core {

// One placement of the program's graph. There are several only if kernels declined some shapes.
struct Variant {
  Denials denials;
  std::unique_ptr<Schedule> schedule;
  // The first stage's plan for the shapes that are declared, or for the largest. May be null.
  std::shared_ptr<const Plan> foreseen;
  bool is_bounded = false;  // It is for the largest.
};

// Starts the clock of a compile, which the options' progress callback may also end.
void ArmForCompile(Stop& stop, const CompileOptions& options);

// Thread-safe.
class Program {
 public:
  struct Port {
    std::string name;
    TypeSpec type;
    std::optional<Dims> largest = {};
  };

  static StatusOr<std::shared_ptr<Program>> Compile(Graph graph, std::shared_ptr<Catalog> catalog,
                                                    const CompileOptions& options);

  Program() = default;
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  // Only now is it known which options its plugins never read.
  ~Program();

  Target& target() const { return *target_; }
  // Optimised, but not placed.
  const Graph& graph() const { return graph_; }
  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }
  // The inputs that have a default. `graph` holds them as constants.
  const std::vector<Port>& defaults() const { return defaults_; }
  // The program whose last inputs are the defaults at these places, which ascend. It is compiled
  // when first asked for, and shares this one's devices, budget, counters and packed weights.
  StatusOr<std::shared_ptr<Program>> Replacing(const std::vector<uint32_t>& chosen);

  const std::shared_ptr<const Variant>& first() const { return first_; }
  // The variant that last ran inputs of these shapes, or the first.
  StatusOr<std::shared_ptr<const Variant>> VariantFor(const ShapeKey& inputs) const;
  // One that heeds these denials, from now on also the one for these inputs.
  StatusOr<std::shared_ptr<const Variant>> Refine(Denials denials, const ShapeKey& inputs);
  // Those of every variant that is kept.
  Denials AllDenials() const;

 private:
  Status ReadInterface(const CompileOptions& options);
  Status InferLargest();
  Status OptimizeAndPlace();
  // Places the graph again for as long as kernels decline.
  StatusOr<std::shared_ptr<const Variant>> Build(Denials denials, bool plan_ahead);
  Status PlanAhead(Variant& variant) const;

  std::shared_ptr<Target> target_;
  Graph graph_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<Port> defaults_;
  Graph source_;                   // The graph before it was optimised, if it has defaults.
  std::vector<TypeSpec> largest_;  // By value, if any largest shape was stated.
  std::shared_ptr<const Variant> first_;
  // The latest first. Guarded by Target::compiling.
  std::list<std::pair<ShapeKey, std::shared_ptr<const Variant>>> refined_;
  // Likewise, by the defaults that they replace.
  std::list<std::pair<std::vector<uint32_t>, std::shared_ptr<Program>>> replacing_;
  bool replaces_defaults_ = false;  // It is in another program's `replacing_`.
};

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_PROGRAM_H_
