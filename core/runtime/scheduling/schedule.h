// Scheduling, the step after placement: puts the placed nodes in order, and creates their kernels.
//
// A Schedule is a list of stages. A Stage is as much of the graph as can be planned at once, as a
// list of steps (kernels and copies) that read and write slots. No slot has a size or an address
// yet, so a schedule holds for every shape; core/runtime/planning works those out.
#ifndef TENON_CORE_RUNTIME_SCHEDULING_SCHEDULE_H_
#define TENON_CORE_RUNTIME_SCHEDULING_SCHEDULE_H_

#include <memory>
#include <unordered_map>
#include <vector>

#include "core/runtime/kernels/kernel.h"
#include "core/runtime/placement/placement.h"

namespace tenon::core {

struct Schedule;

using SlotIds = absl::InlinedVector<int, 4>;

// A value of the graph, with its number among those that one stage touches.
struct StageValue {
  ValueId id = kNone;
  int index = kNone;  // Into a plan's types and data. kNone for a constant.
};
using StageValues = absl::InlinedVector<StageValue, 4>;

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

  // Whether its memory lies outside the stage, and so may move between runs.
  bool is_boundary() const { return role == kImported || role == kExported; }

  Role role = kTemporary;
  StageValue value;
  int space = kHostSpace;
  uint64_t layout = 0;
  int base = kNone;
  int output = kNone;  // For kExported: the graph's output that has these bytes, if any.
  std::shared_ptr<const Weight> stored = {};
  // For kExported: an input of the graph whose memory it may take, if its kernel allows that.
  ValueId may_replace = kNone;
};

// What one kernel runs: a node, a fused group, or the conversion of a layout.
struct Unit {
  int device = kNone;
  std::vector<NodeId> nodes;  // Sorted. None for a conversion.
  bool fused = false;
  NodeFacts facts;
  StageValues inputs = {};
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
    StageValues inputs;
    StageValues outputs;
  };
  // A value from before the stage.
  struct Key {
    StageValue value;
    bool with_data = false;
  };
  struct Export {
    StageValue value;
    int slot = kNone;
    ValueId same_as = kNone;  // Without a slot: the value from outside whose bytes it has.
  };

  // For a node of the host's: control flow, or an Identity of a container. Nothing else is set.
  NodeId host_node = kNone;
  std::vector<std::unique_ptr<Schedule>> bodies;

  std::unordered_map<ValueId, int> indices;
  std::vector<bool> plan_time;  // By StageValue::index.
  std::vector<Inference> inferences;
  std::vector<Inference> checks;  // Of nodes that were decomposed. These keep no outputs.
  std::vector<Key> keys;
  std::vector<Slot> slots;
  std::vector<Unit> units;
  std::vector<Step> steps;
  std::vector<Export> exports;
  bool dynamic = false;
};

// Immutable, but for what its kernels have prepared.
struct Schedule {
  // Creates the kernels of the graph and its bodies, whose nodes all have a device. If kernels
  // decline, this adds them to `fallbacks` and fails: place the graph again.
  static StatusOr<std::unique_ptr<Schedule>> Build(PlacementTree placed, Target& target,
                                                   Fallbacks& fallbacks);

  const Graph& graph() const { return placement.graph; }
  const tn_node* Show(const Unit& unit, View& view) const;
  // `Conv "stem"`, for messages.
  std::string Describe(const Unit& unit) const;
  // Records that the unit's kernel declined the nodes at these places in `unit.nodes`, or else all.
  void RecordFallback(const Unit& unit, std::string_view reason, Fallbacks& fallbacks,
                      std::span<const uint32_t> places = {}) const;

  Placement placement;
  std::vector<Stage> stages;
  // By value: its place among those that pass between stages, or into or out of the graph.
  std::vector<int> crossing;
  int num_crossing = 0;
};

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_SCHEDULING_SCHEDULE_H_
