// The ops that the device computes. ops.cc lists them, and is the one file that a new op changes.
#ifndef OPS_H_
#define OPS_H_

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "tenon/sdk.hpp"

namespace plugin {

namespace sdk = tenon::sdk;

// Where one node's tensors lie. They are dense and row-major.
struct Operands {
  // Null for one that is left out, and perhaps for one that is empty.
  template <typename T>
  const T* input(size_t i) const {
    return i < inputs.size() ? static_cast<const T*>(inputs[i]) : nullptr;
  }
  template <typename T>
  T* output(size_t i = 0) const {
    return i < outputs.size() ? static_cast<T*>(outputs[i]) : nullptr;
  }

  std::vector<const void*> inputs;
  std::vector<void*> outputs;
};

// Computes one node for fixed shapes. It writes every element of each output, allocates nothing,
// and may run on several threads at once. It reports wrong data, such as an index that is out of
// range, with sdk::Invalid.
using Routine = std::function<void(const Operands&)>;

struct Op {
  const char* name;        // As in ONNX.
  tenon::DTypeSet dtypes;  // Of its main input, which for most ops is the first.
  // Runs when the node's shapes are new. The node, and any view of its dimensions or attributes,
  // is gone when this returns, so the routine keeps copies of what it needs.
  Routine (*prepare)(const sdk::Node& node);
  // Optional. Runs before the node is placed, when shapes may be unknown, and may sdk::Decline it.
  sdk::AcceptFunction accept = nullptr;
};

std::span<const Op> Ops();

// The routine of a node whose op is one of Ops().
Routine PrepareRoutine(const sdk::Node& node);

}  // namespace plugin

#endif  // OPS_H_
