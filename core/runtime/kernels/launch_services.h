// What a kernel may ask of the host while it runs: memory for an output whose size depends on data,
// text for strings, the items of containers, and room in the budget.
#ifndef TENON_CORE_RUNTIME_KERNELS_LAUNCH_SERVICES_H_
#define TENON_CORE_RUNTIME_KERNELS_LAUNCH_SERVICES_H_

#include <list>
#include <string>
#include <vector>

#include "core/runtime/memory/argument.h"

namespace tenon::core {

// An output that has no memory before the launch: a container, or a tensor of unknown shape.
struct LateOutput {
  Argument* argument = nullptr;  // Null for any other output.
  RuntimeValue* value = nullptr;
  BlockPool* pool = nullptr;
  const Space* space = nullptr;
};

class LaunchServices final : public Services {
 public:
  // Of the device whose kernels are launched next.
  void SetSpace(const Space& space) { space_ = &space; }
  // Before each launch, and with null after the last.
  void SetCall(const tn_call* call) {
    call_ = call;
    charged_.reset();
  }
  // For the next launch, whose output `index` is to be of this type.
  void ExpectLate(uint32_t index, const TypeSpec& type, const LateOutput& output);
  // After it: fails if the kernel left one without memory.
  Status CheckLateOutputs();
  // Lets go of all that launches were lent or made, the text of strings too.
  void Reset();

  Status AllocateOutput(uint32_t index, DimSpan dims) override;
  Status MakeString(std::string_view text, tn_string* result) override;
  Status GetItems(const tn_arg* container, uint64_t index, uint64_t* count,
                  const tn_arg** item) override;
  Status AppendItem(uint32_t index, const tn_arg* item) override;
  Status AppendTensor(uint32_t index, DimSpan dims, const tn_arg** tensor) override;
  Status ChargeMemory(uint64_t bytes) override;

 private:
  StatusOr<ItemList<RuntimeValue>*> ItemsOfOutput(uint32_t index);

  const tn_call* call_ = nullptr;
  const Space* space_ = nullptr;
  std::shared_ptr<Memory> charged_;  // Stands in for the temporaries of the launch.
  std::vector<LateOutput> late_;
  std::list<std::string> strings_;
  std::list<Argument> items_;
  std::list<RuntimeValue> new_tensors_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_KERNELS_LAUNCH_SERVICES_H_
