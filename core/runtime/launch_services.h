// The host functions of `launch`: outputs whose size depends on data, strings and containers.
#ifndef TENON_CORE_RUNTIME_LAUNCH_SERVICES_H_
#define TENON_CORE_RUNTIME_LAUNCH_SERVICES_H_

#include <list>
#include <string>
#include <vector>

#include "core/runtime/argument.h"

namespace tenon::core {

// An output that has no memory before the launch: a container, or a tensor of unknown shape.
struct LateOutput {
  Argument* argument = nullptr;  // Null for any other output.
  Datum* datum = nullptr;
  BlockPool* pool = nullptr;
  const Space* space = nullptr;
};

class LaunchServices final : public Services {
 public:
  void SetCall(const tn_call* call) { call_ = call; }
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

 private:
  StatusOr<std::vector<Datum>*> ItemsOfOutput(uint32_t index);

  const tn_call* call_ = nullptr;
  std::vector<LateOutput> late_;
  std::list<std::string> strings_;
  std::list<Argument> items_;
  std::list<Datum> new_tensors_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_LAUNCH_SERVICES_H_
