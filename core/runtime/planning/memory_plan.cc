#include "core/runtime/planning/memory_plan.h"

#include <algorithm>

#include "core/runtime/planning/arena.h"
#include "core/runtime/planning/plan.h"
#include "core/system/host_memory.h"

namespace tenon::core {
namespace {

class MemoryPlanner {
 public:
  MemoryPlanner(const Stage& stage, const Target& target, const Plan& plan, bool share)
      : stage_(stage),
        target_(target),
        plan_(plan),
        share_(share),
        last_use_(stage.slots.size(), kNone),
        held_(stage.slots.size()) {
    for (const Space& space : target.spaces) arenas_.emplace_back(space.max_buffer_bytes);
    result_.slots.resize(stage.slots.size());
    result_.scratch.resize(stage.steps.size());
    result_.skipped.resize(stage.steps.size());
  }

  StatusOr<MemoryPlan> Run() {
    for (int slot = 0; slot < std::ssize(stage_.slots); ++slot) {
      const TypeSpec& type = plan_.type(stage_.slots[slot].value);
      const bool sized = type.has_shape() && stage_.slots[slot].role != Slot::kUnread;
      result_.slots[slot] = {slot, kNone, 0, sized ? ByteSize(type.dtype(), type.count()) : 0};
    }
    for (int step = 0; step < std::ssize(stage_.steps); ++step)
      TN_RETURN_IF_ERROR(FollowUses(step));
    for (int step = 0; step < std::ssize(stage_.steps); ++step) Allocate(step);
    for (Extent& extent : result_.slots) {
      if (stage_.slots[extent.root].role != Slot::kTemporary) continue;
      const Range& range = held_[extent.root];
      extent = {kNone, range.bytes > 0 ? range.position.chunk : kNone,
                range.position.offset + extent.offset, extent.bytes};
    }
    for (const Arena& arena : arenas_) result_.chunks.push_back(arena.chunks());
    return std::move(result_);
  }

 private:
  struct Range {
    Arena::Position position;
    uint64_t bytes = 0;
    bool owned = false;  // Neither freed nor handed on to an output.
  };

  const Extent& Resolve(int slot) {
    Extent& extent = result_.slots[slot];
    if (const int base = stage_.slots[slot].base; base != kNone) {
      extent.root = result_.slots[base].root;
      extent.offset = result_.slots[base].offset;
    }
    return extent;
  }

  // Settles which slots are views, and when each piece of memory is last used.
  Status FollowUses(int index) {
    const Step& step = stage_.steps[index];
    const Prepared* prepared = plan_.prepared[index].get();
    // The device may read the host's memory until the stage has ended.
    const int until = step.kind == Step::kUpload ? static_cast<int>(stage_.steps.size()) : index;
    for (const int slot : step.inputs) {
      if (slot != kNone)
        last_use_[Resolve(slot).root] = std::max(last_use_[Resolve(slot).root], until);
    }
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      const int slot = step.outputs[i];
      if (slot == kNone) continue;
      last_use_[slot] = index;
      if (stage_.slots[slot].layout == 0 || result_.slots[slot].bytes == 0) continue;
      result_.slots[slot].bytes = prepared->outputs[i].bytes;
      if (prepared->outputs[i].bytes == 0) {
        return Internal(target_.devices[step.device]->id(), ": the `prepare` of ",
                        stage_.units[step.index].facts.op,
                        " gave no size for an output with a layout");
      }
    }
    if (step.kind == Step::kKernel)
      result_.skipped[index] = prepared == nullptr || (share_ && TakeViews(step, *prepared));
    return Ok();
  }

  bool TakeViews(const Step& step, const Prepared& prepared) {
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      if (step.outputs[i] == kNone) continue;
      const Slot& slot = stage_.slots[step.outputs[i]];
      const tn_output_plan& offer = prepared.outputs[i];
      if (offer.view_of == 0 || offer.view_of > step.inputs.size() ||
          step.inputs[offer.view_of - 1] == kNone || slot.role != Slot::kTemporary) {
        return false;
      }
      const uint64_t whole = result_.slots[step.inputs[offer.view_of - 1]].bytes;
      if (offer.view_offset > whole ||
          result_.slots[step.outputs[i]].bytes > whole - offer.view_offset ||
          !target_.spaces[slot.space].IsAligned(offer.view_offset,
                                                plan_.type(slot.value).dtype())) {
        return false;
      }
    }
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      if (step.outputs[i] == kNone) continue;
      const Extent& input = result_.slots[step.inputs[prepared.outputs[i].view_of - 1]];
      result_.slots[step.outputs[i]].root = input.root;
      result_.slots[step.outputs[i]].offset = input.offset + prepared.outputs[i].view_offset;
    }
    return true;
  }

  // Whether the memory of slot `root` could become that of slot `output`.
  bool CanHold(int root, int output) const {
    const Slot& slot = stage_.slots[output];
    const uint64_t bytes = result_.slots[output].bytes;
    if (slot.role == Slot::kTemporary) return held_[root].owned && held_[root].bytes >= bytes;
    return stage_.slots[root].role == Slot::kImported &&
           stage_.slots[root].value.id == slot.may_replace && result_.slots[root].bytes == bytes;
  }

  // The memory of an input that nothing needs after this step, and that the output may overwrite.
  int FindOverwritable(int index, size_t output) const {
    const Step& step = stage_.steps[index];
    if (!share_ || step.kind != Step::kKernel) return kNone;
    const uint32_t allowed = plan_.prepared[index]->outputs[output].may_overwrite;
    const auto may = [&](size_t i) {
      return i < 32 && (allowed >> i & 1) != 0 && result_.slots[step.inputs[i]].offset == 0;
    };
    for (size_t i = 0; i < std::min<size_t>(step.inputs.size(), 32); ++i) {
      if (step.inputs[i] == kNone || !may(i)) continue;
      const int root = result_.slots[step.inputs[i]].root;
      bool safe = last_use_[root] == index && CanHold(root, step.outputs[output]);
      for (size_t other = 0; safe && other < step.inputs.size(); ++other) {
        safe = step.inputs[other] == kNone || result_.slots[step.inputs[other]].root != root ||
               may(other);
      }
      if (safe) return root;
    }
    return kNone;
  }

  Range Take(int space, uint64_t bytes) {
    bytes = RoundUp(bytes, target_.spaces[space].granule());
    return {arenas_[space].Take(bytes), bytes, true};
  }

  void Allocate(int index) {
    const Step& step = stage_.steps[index];
    for (size_t i = 0; i < step.outputs.size() && !result_.skipped[index]; ++i) {
      const int slot = step.outputs[i];
      if (slot != kNone && stage_.slots[slot].may_replace != kNone)
        result_.slots[slot].replaces = FindOverwritable(index, i);
      if (slot == kNone || stage_.slots[slot].role != Slot::kTemporary ||
          result_.slots[slot].bytes == 0)
        continue;
      const int input = FindOverwritable(index, i);
      held_[slot] =
          input != kNone ? held_[input] : Take(stage_.slots[slot].space, result_.slots[slot].bytes);
      if (input != kNone) held_[input].owned = false;
    }
    if (const Prepared* prepared = plan_.prepared[index].get();
        prepared != nullptr && prepared->scratch_bytes > 0 && !result_.skipped[index]) {
      const int space = target_.space_of[step.device];
      const Range range = Take(space, prepared->scratch_bytes);
      result_.scratch[index] = {kNone, range.position.chunk, range.position.offset,
                                prepared->scratch_bytes};
      arenas_[space].Give(range.position, range.bytes);
    }
    for (const SlotIds* slots : {&step.inputs, &step.outputs}) {
      for (const int slot : *slots) {
        const int root = slot != kNone ? result_.slots[slot].root : kNone;
        if (root == kNone || last_use_[root] != index || !std::exchange(held_[root].owned, false))
          continue;
        arenas_[stage_.slots[root].space].Give(held_[root].position, held_[root].bytes);
      }
    }
  }

  const Stage& stage_;
  const Target& target_;
  const Plan& plan_;
  const bool share_;
  std::vector<Arena> arenas_;
  std::vector<int> last_use_;  // By slot that has memory of its own, as is `held_`.
  std::vector<Range> held_;
  MemoryPlan result_;
};

bool FitsIn(const MemoryPlan& plan, const MemoryPlan& room) {
  for (size_t space = 0; space < plan.chunks.size(); ++space) {
    const std::vector<uint64_t>& chunks = plan.chunks[space];
    if (chunks.size() > room.chunks[space].size() ||
        !std::equal(chunks.begin(), chunks.end(), room.chunks[space].begin(),
                    std::less_equal<>())) {
      return false;
    }
  }
  return true;
}

// Moves each extent to where the larger plan has it, if all fit there.
bool BorrowOffsets(std::vector<Extent>& extents, const std::vector<Extent>& larger) {
  for (size_t i = 0; i < extents.size(); ++i) {
    if (extents[i].chunk == kNone) continue;
    if (extents[i].bytes > larger[i].bytes) return false;
    extents[i].chunk = larger[i].chunk;
    extents[i].offset = larger[i].offset;
  }
  return true;
}

}  // namespace

Status PlanMemory(const Stage& stage, const Target& target, bool is_largest, const Plan* largest,
                  Plan& plan) {
  const bool share = !is_largest && !target.environment.validate;
  TN_ASSIGN_OR_RETURN(plan.memory, MemoryPlanner(stage, target, plan, share).Run());
  if (largest == nullptr || FitsIn(plan.memory, largest->memory)) return Ok();
  TN_ASSIGN_OR_RETURN(MemoryPlan plain, MemoryPlanner(stage, target, plan, false).Run());
  if (BorrowOffsets(plain.slots, largest->memory.slots) &&
      BorrowOffsets(plain.scratch, largest->memory.scratch)) {
    plain.chunks = largest->memory.chunks;
    plan.memory = std::move(plain);
  }
  return Ok();
}

}  // namespace tenon::core
