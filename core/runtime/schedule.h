// A placed graph as stages of steps over slots of memory. It holds for every shape.
#ifndef TENON_CORE_RUNTIME_SCHEDULE_H_
#define TENON_CORE_RUNTIME_SCHEDULE_H_

#include <list>
#include <memory>
#include <unordered_map>
#include <vector>

#include "core/runtime/kernel.h"
#include "core/runtime/placement.h"

namespace tenon::core {

struct Plan;
struct Schedule;

using SlotIds = absl::InlinedVector<int, 4>;

// A value as one stage knows it.
struct Local {
  ValueId id = kNone;
  int index = kNone;  // Into a plan's types and data. kNone for a constant.
};
using Locals = absl::InlinedVector<Local, 4>;

// One value, in one space and layout.
struct Slot {
  enum Role : uint8_t {
    kTemporary,  // In the arena.
    kImported,   // A graph's input, or an earlier stage's result.
    kExported,   // Needed after the stage, so it has a block of its own.
    kStored,     // A constant.
    kPlanned,    // A result of shape arithmetic, in the plan.
    kRenamed,    // The bytes of `base`.
    kUnread,     // No memory.
  };

  Role role = kTemporary;
  Local value;
  int space = kHostSpace;
  uint64_t layout = 0;
  int base = kNone;
  int output = kNone;  // For kExported: the graph's output that has these bytes, if any.
  std::shared_ptr<const Weight> stored = {};
};

// What one kernel runs: a node, a fused group, or the conversion of a layout.
struct Unit {
  int device = kNone;
  std::vector<NodeId> nodes;  // Sorted. None for a conversion.
  bool fused = false;
  NodeFacts facts;
  Locals inputs = {};
  std::shared_ptr<Kernel> kernel = {};
};

struct Step {
  enum Kind : uint8_t {
    kKernel,
    kUpload,
    kDownload,  // Only enqueues.
    kAwait,     // Waits for the download of the same `index`.
  };

  Kind kind = kKernel;
  int device = kNone;
  int index = kNone;  // Of the unit, or a number for the download.
  SlotIds inputs = {};
  SlotIds outputs = {};
};

// Either nodes that are planned together, once their keys are known, or one dynamic node.
struct Stage {
  // What a plan infers, and computes if it is shape arithmetic.
  struct Inference {
    const Node* node = nullptr;
    bool evaluated = false;
    Locals inputs;
    Locals outputs;
  };
  // A value from before the stage.
  struct Key {
    Local value;
    bool with_data = false;
  };
  struct Export {
    Local value;
    int slot = kNone;
    ValueId same_as = kNone;  // Without a slot: the value from outside whose bytes it has.
  };

  // For a node of the host's: control flow, or an Identity of a container. Nothing else is set.
  NodeId host_node = kNone;
  std::vector<std::unique_ptr<Schedule>> bodies;

  std::unordered_map<ValueId, int> indices;
  std::vector<bool> plan_time;  // By local index.
  std::vector<Inference> inferences;
  std::vector<Key> keys;
  std::vector<Slot> slots;
  std::vector<Unit> units;
  std::vector<Step> steps;
  std::vector<Export> exports;
  bool dynamic = false;

  // Recent plans, the latest first. Guarded by Target::compiling.
  mutable std::list<std::shared_ptr<const Plan>> plans;
};

// Immutable but for its caches.
struct Schedule {
  // Places the graph and its bodies, and creates their kernels. If kernels decline, this adds them
  // to `denials` and fails: try again.
  static StatusOr<std::unique_ptr<Schedule>> Build(Graph graph, std::vector<TypeSpec> largest,
                                                   Target& target, Denials& denials);

  const Graph& graph() const { return placement.graph; }
  const tn_node* Show(const Unit& unit, View& view) const;
  // `Conv "stem"`, for messages.
  std::string Describe(const Unit& unit) const;
  // Records that the unit's kernel declined. False if that leaves nothing new to try.
  bool Deny(const Unit& unit, std::string_view reason, Denials& denials) const;

  Placement placement;
  std::vector<Stage> stages;
  // By value: its place among those that pass between stages, or into or out of the graph.
  std::vector<int> crossing;
  int num_crossing = 0;
};

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_SCHEDULE_H_
