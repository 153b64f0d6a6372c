// A device that works in host memory. Each kernel has done its work when it returns.
#include "ops.h"
#include "tenon/sdk.hpp"

namespace plugin {
namespace {

// Serves every op. Each phase is called only when what it depends on has changed.
class Kernel {
 public:
  // When the node's shapes are new.
  Routine Prepare(sdk::Preparing& preparing) const { return PrepareRoutine(preparing.node()); }

  // When its tensors have moved.
  Operands Bind(const sdk::Call& call, const Routine& /*routine*/) const {
    Operands operands;
    for (size_t i = 0; i < call.num_inputs(); ++i) operands.inputs.push_back(call.input(i).data());
    for (size_t i = 0; i < call.num_outputs(); ++i) {
      operands.outputs.push_back(call.output(i).data());
    }
    return operands;
  }

  // In every run.
  void Launch(const sdk::Call& /*call*/, const Routine& routine, Operands& operands) const {
    routine(operands);
  }
};

void Register(sdk::Registry& registry) {
  registry.HostDevice("my_plugin in host memory");
  for (const Op& op : Ops()) registry.Claim<Kernel>(op.name, op.dtypes, nullptr, op.accept);
}

}  // namespace
}  // namespace plugin

TENON_PLUGIN("my_plugin", "Your company", "0.1.0", TN_PLUGIN_REENTRANT, plugin::Register)
