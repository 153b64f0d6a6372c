// The ops that the device computes. ops.cc lists them, and turns each node into a job for the chip.
#ifndef OPS_H_
#define OPS_H_

#include <cstdint>
#include <functional>
#include <span>

#include "tenon/sdk.hpp"

namespace plugin {

namespace sdk = tenon::sdk;

// Computes one node for fixed shapes.
struct Routine {
  // Writes every element of the output, allocates nothing, and may run on several threads at once.
  std::function<void(const sdk::Call&)> run;
  uint64_t scratch_bytes = 0;
};

struct Op {
  // "tenon.Quantized" and then ONNX's name. An op that only moves data, such as MaxPool, has its
  // plain name: it runs on the integers themselves, and Tenon requantises apart from it.
  const char* name;
  // Runs on the host when the node's shapes are new, and may sdk::Decline them. The node is gone
  // when this returns, so the routine keeps copies of what it needs.
  Routine (*prepare)(const sdk::Node& node);
  uint32_t flags = 0;  // TN_CLAIM_...
  // Optional. Runs before the node is placed, when shapes may be unknown, and may sdk::Decline it.
  sdk::AcceptFunction accept = nullptr;
};

std::span<const Op> Ops();

}  // namespace plugin

#endif  // OPS_H_
