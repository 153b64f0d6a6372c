// What the C API knows of an executor's state: the outputs that feed inputs in the next run.
#ifndef TENON_CORE_RUNTIME_INTERFACE_STATE_H_
#define TENON_CORE_RUNTIME_INTERFACE_STATE_H_

#include <cstdint>

#include "core/runtime/memory/memory.h"

namespace tenon::core {

// See tn_executor_state_length and the functions after it. An index is into Signature::states.
class State {
 public:
  virtual uint64_t length() const = 0;
  virtual Status Reset() = 0;
  virtual Status Truncate(uint64_t length) = 0;
  // A copy in host memory.
  virtual StatusOr<RuntimeValue> Get(uint32_t index) = 0;
  // Copies a value of the right type.
  virtual Status Set(uint32_t index, const RuntimeValue& value) = 0;
  // Takes back the last run, which succeeded. Nothing else may have been done since.
  virtual void Undo() {}

 protected:
  ~State() = default;
};

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_INTERFACE_STATE_H_
